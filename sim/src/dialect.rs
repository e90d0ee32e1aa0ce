//! The points on which AWS's behaviour is not known.

/// One switch for each open question. All off is the likelier answer to each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    /// A submitted `name:version:time` gets "Incorrect format is used".
    pub rejects_pins_as_input: bool,
    /// A template that differs only in pins, with equal values, gets "No updates".
    pub ignores_pin_only_change: bool,
    /// Rolling back to a template with a broken pin ends in `UPDATE_ROLLBACK_FAILED`.
    pub rollback_needs_old_pins: bool,
    /// A pin is compared with the latest version, not with its own.
    pub overwrite_breaks_pin: bool,
    /// The processed stage of a pinned YAML template is JSON.
    pub yaml_returns_as_json: bool,
    /// `name:3` and `ssm-secure` references are pinned too.
    pub pins_explicit_versions: bool,
    /// Names built by `Fn::Sub` or `Fn::Join` are pinned too, before their closing braces.
    pub pins_built_names: bool,
    /// A new pin changes its property even when the value is the same.
    pub new_pin_updates_resource: bool,
    /// A reference to another parameter changes its property even when the value is the same.
    pub other_parameter_updates_resource: bool,
    /// Only a change set writes pins. CreateStack and UpdateStack store what they are sent.
    pub direct_calls_write_no_pins: bool,
}

const SWITCHES: u8 = 10;

impl Dialect {
    /// Each bit sets one of the first eight switches, in the order of the fields.
    pub fn from_bits(bits: u8) -> Self {
        Self::from_wide_bits(bits.into())
    }

    /// Each bit sets one switch, in the order of the fields. Spare bits are ignored.
    pub fn from_wide_bits(bits: u16) -> Self {
        let bit = |n: u8| bits & (1 << n) != 0;
        Self {
            rejects_pins_as_input: bit(0),
            ignores_pin_only_change: bit(1),
            rollback_needs_old_pins: bit(2),
            overwrite_breaks_pin: bit(3),
            yaml_returns_as_json: bit(4),
            pins_explicit_versions: bit(5),
            pins_built_names: bit(6),
            new_pin_updates_resource: bit(7),
            other_parameter_updates_resource: bit(8),
            direct_calls_write_no_pins: bit(9),
        }
    }

    /// The default, then each switch alone.
    pub fn each() -> impl Iterator<Item = Self> {
        std::iter::once(0).chain((0..SWITCHES).map(|n| 1 << n)).map(Self::from_wide_bits)
    }

    /// Every combination.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..1 << SWITCHES).map(Self::from_wide_bits)
    }
}

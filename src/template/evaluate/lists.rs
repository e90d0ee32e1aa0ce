//! `Fn::Select` and `Fn::Split`. A template can pick from one long list hundreds of times, so an
//! item is taken from where the list is kept, without building the list.

use super::summary::summarise;
use super::{Evaluator, arguments, copy, only_entry};
use crate::template::{Budget, Error, Node, Value};

impl<'a> Evaluator<'a> {
    pub(super) fn select(&mut self, index: &'a Node, list: &'a Node) -> Result<Value, Error> {
        let index = self.value(index)?;
        let position: Option<usize> = index.as_text().and_then(|index| index.parse().ok());
        let list = match only_entry(list).map(|(name, argument)| (name, arguments(argument))) {
            Some(("Ref", [Node::String(name)])) => {
                // A parameter's items are all text, so none can drop out.
                if let (Some(position), Some(Value::List(items))) = (position, self.parameter(name))
                    && let Some(item) = items.get(position)
                {
                    return copy(item, &mut self.budget);
                }
                self.value(list)?
            }
            Some(("Fn::Split", nodes @ [_, _])) => {
                let arguments = self.values(nodes)?;
                let pieces = pieces(&arguments[0], &arguments[1]);
                if let (Some(position), Some(mut pieces)) = (position, pieces)
                    && let Some(piece) = pieces.nth(position)
                {
                    return Ok(Value::Text(piece.to_owned()));
                }
                Value::Call("Fn::Split".into(), arguments)
            }
            Some(("Fn::FindInMap", keys)) => {
                let keys = self.values(keys)?;
                if let Some(position) = position
                    && let Some(item) = self.mapped_item(&keys, position)?
                {
                    return self.copy_of_mapped(item);
                }
                self.mapped_value(keys)?
            }
            _ => self.value(list)?,
        };
        if let (Some(position), Value::List(items)) = (position, &list)
            && let Some(item) = certain_item(items, position)
        {
            return Ok(item.clone());
        }
        Ok(summarise("Fn::Select", &[index, list]))
    }

    /// An item of a list of strings in `Mappings`.
    fn mapped_item(&mut self, keys: &[Value], position: usize) -> Result<Option<&'a Node>, Error> {
        let list = self.mapped_node(keys).map(Node::items);
        let Some(items) = list.and_then(|items| items.get(..=position)) else {
            return Ok(None);
        };
        self.budget.work(items.len())?;
        Ok(if items.iter().all(Node::is_string) { items.last() } else { None })
    }

    pub(super) fn split(
        &mut self,
        separator: &Value,
        text: &Value,
    ) -> Result<Option<Value>, Error> {
        let Some(pieces) = pieces(separator, text) else {
            return Ok(None);
        };
        self.budget.spend(pieces.clone().count() * Budget::NODE)?;
        Ok(Some(Value::List(pieces.map(|piece| Value::Text(piece.to_owned())).collect())))
    }
}

/// What `Fn::Split` gives, if that is known.
fn pieces<'v>(separator: &'v Value, text: &'v Value) -> Option<std::str::Split<'v, &'v str>> {
    let separator = separator.as_text().filter(|separator| !separator.is_empty())?;
    Some(text.as_literal()?.split(separator))
}

/// An item that may drop out would shift those after it.
fn certain_item(items: &[Value], position: usize) -> Option<&Value> {
    let items = items.get(..=position)?;
    let may_shift = items.iter().any(|item| matches!(item, Value::Absent | Value::Either(_)));
    if may_shift { None } else { items.last() }
}

"""Prints template.yaml in the form that a StackSet needs.

A service-managed StackSet refuses transforms, so the SAM transform is applied here. A StackSet also gives
every region the same parameters, so the code bucket and the topic become those that hub.yaml makes in
the stack's own region.

Run it with the Python from scripts/install-tools. It makes no AWS call.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from boto3.session import Session
from samcli.yamlhelper import yaml_parse
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

SOURCE = Path(__file__).resolve().parent.parent / "template.yaml"
HUB_BUCKET = {"Fn::Sub": "ssm-pin-code-${HubAccountId}-${AWS::Region}"}
HUB_TOPIC = {"Fn::Sub": "arn:${AWS::Partition}:sns:${AWS::Region}:${HubAccountId}:ssm-pin"}
HUB_PARAMETERS = {
    "HubAccountId": {
        "Type": "String",
        "AllowedPattern": "[0-9]{12}",
        "Description": "The account that has hub.yaml in each region.",
    },
    "CodeKey": {
        "Type": "String",
        "MinLength": 1,
        "Description": "The key of the function's zip in each region's code bucket.",
    },
}
# With the hub's topic always in the stack's region, each of these has one possible value.
SETTLED_CONDITIONS = {"HasTopicArn": True, "NeedsOwnTopic": False, "SubscribesEmail": False}


def use_hub_topic(node: Any) -> Any:
    """Replaces the TopicArn parameter, and each Fn::If on a settled condition with its branch."""
    match node:
        case {"Ref": "TopicArn"}:
            return HUB_TOPIC
        case {"Fn::If": [condition, if_true, if_false]} if condition in SETTLED_CONDITIONS:
            return use_hub_topic(if_true if SETTLED_CONDITIONS[condition] else if_false)
        case dict():
            return {key: use_hub_topic(value) for key, value in node.items()}
        case list():
            return [use_hub_topic(item) for item in node]
        case _:
            return node


def stackset_template(source: str) -> dict[str, Any]:
    template = use_hub_topic(yaml_parse(source))
    del template["Metadata"]
    for condition in SETTLED_CONDITIONS:
        del template["Conditions"][condition]
    del template["Parameters"]["TopicArn"], template["Parameters"]["Email"]
    del template["Resources"]["Topic"], template["Resources"]["EmailSubscription"]
    template["Parameters"] = HUB_PARAMETERS | template["Parameters"]

    function = template["Resources"]["Function"]
    function.pop("Metadata", None)
    function["Properties"]["CodeUri"] = {"Bucket": HUB_BUCKET, "Key": {"Ref": "CodeKey"}}

    # The translator demands a region, but nothing in this template's output depends on it.
    translator = Translator({}, Parser(), boto_session=Session(region_name="us-east-1"))
    return dict(translator.translate(template, parameter_values={}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=SOURCE, help="default: template.yaml")
    source = parser.parse_args().source.read_text(encoding="utf-8")
    print(json.dumps(stackset_template(source), indent=1))

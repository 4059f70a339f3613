"""A YAML reader that keeps each value's line for error messages, and reads `no`, `on` and `007` as strings."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from slu.grammar.text import normalize_name, read_text
from slu.runtime.errors import UserError

NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")
NUMERIC_COMMENT_PATTERN = re.compile(r"[ \t]+#\d")  # as in `play channel #1`
PHRASE_COMMENT_PATTERN = re.compile(r" # \d+( \w+)?[ \t]*[\r\n\0]")  # as in `play channel # 1`
ATTACHED_HASH_PATTERN = re.compile(r"\b[^\W\d]#(?!\d)")  # as in `C# major`
CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
STRING_TAG = "tag:yaml.org,2002:str"
NO_MARK = yaml.Mark("", 0, -1, 0, None, 0)  # of data that is not from a YAML file
MIN_WRAPPED_LINE_LENGTH = 72
MAX_NESTING_DEPTH = 40
MAX_NODES = 500_000


@dataclass(frozen=True)
class YamlValue:
    """One node of a file.

    Reading it as the wrong type appends a message to `errors`, and returns an empty value of the requested type.
    Each method's `description` names the value in that message.
    """

    node: yaml.Node
    file_name: str
    errors: list[str]

    @property
    def location(self) -> str:
        mark = self.node.start_mark
        return self.file_name if mark is NO_MARK else f"{self.file_name} line {mark.line + 1}"

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_string(self) -> bool:
        """Whether an ordinary YAML loader reads the node as a string, as it does not `on`, `12` or `null`."""
        if not isinstance(self.node, yaml.ScalarNode):
            return False
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, self.node.value, (not self.node.style, False))
        return bool(tag == STRING_TAG)

    def add_error(self, message: str) -> None:
        self.errors.append(f"{self.location}: {message}")

    def read_pairs(self, description: str) -> list[tuple[YamlValue, YamlValue]]:
        if self.is_mapping:
            return [(self._wrap_node(key), self._wrap_node(value)) for key, value in self.node.value]
        if self.node.value:
            self.add_error(f"{description} must be a mapping of `name: value`")
        return []

    def read_mapping(self, description: str, allowed_keys: Collection[str] = ()) -> dict[str, YamlValue]:
        """Return the values by key, with `<<` merge keys resolved. With `allowed_keys`, any other key is an error."""
        merged_fields: dict[str, YamlValue] = {}
        fields: dict[str, YamlValue] = {}
        for key, value in self.read_pairs(description):
            name = key.read_text("a name")
            if name == "<<":
                for item in value.read_items():
                    merged_fields = item.read_mapping(description, allowed_keys) | merged_fields
            elif name in fields:
                key.add_error(f"{name!r} is listed twice in {description}")
            elif allowed_keys and name not in allowed_keys:
                key.add_error(
                    f"{description} has the unknown key {name!r}; the keys are {', '.join(sorted(allowed_keys))}"
                )
            else:
                fields[name] = value
        return merged_fields | fields

    def read_items(self) -> list[YamlValue]:
        """Return the nonempty items of a sequence. A `|` block has one item per line; any other node is one item."""
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        if isinstance(self.node, yaml.ScalarNode) and self.node.style == "|":
            mark = self.node.start_mark
            nodes = [yaml.ScalarNode(self.node.tag, line, mark, mark, '"') for line in self.node.value.splitlines()]
        elif isinstance(self.node, yaml.ScalarNode) and not self.node.style and _has_comma(text := self.node.value):
            self.add_error(f"YAML reads {text[:80]!r} as one item; put [ ] around it for several, or quotes for one")
        return [self._wrap_node(node) for node in nodes if node.value]

    def read_text(self, description: str, is_phrase: bool = False) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            self.add_error(f"{description} must be text; put quotes around it")
            return ""
        end_mark = self.node.end_mark
        patterns = [NUMERIC_COMMENT_PATTERN, PHRASE_COMMENT_PATTERN] if is_phrase else [NUMERIC_COMMENT_PATTERN]
        if _has_folded_lines(self.node):
            self.add_error(
                f"{description} runs over several lines; start each with `- ` at one indentation, or join them"
            )
        elif not self.node.style and any(pattern.match(end_mark.buffer or "", end_mark.index) for pattern in patterns):
            self.add_error(f"YAML takes the # in {description} for a comment; write `number` instead")
        elif is_phrase and (match := ATTACHED_HASH_PATTERN.search(self.node.value)):
            self.add_error(f"the # of {match[0]!r} in {description} would not be spoken; write it as a word")
        return normalize_name(self.node.value)

    def read_value(self) -> Any:
        """Return the node as plain data. Only unquoted numbers and `CONSTANTS` are converted from strings."""
        if self.is_mapping:
            return {name: value.read_value() for name, value in self.read_mapping("a value").items()}
        if isinstance(self.node, yaml.SequenceNode):
            return [item.read_value() for item in self.read_items()]
        assert isinstance(self.node, yaml.ScalarNode)
        text = self.read_text("a value")
        if self.node.style:
            return text
        if NUMBER_PATTERN.fullmatch(text):
            return float(text) if "." in text else int(text)
        return CONSTANTS.get(text.lower(), text)

    def _wrap_node(self, node: yaml.Node) -> YamlValue:
        return YamlValue(node, self.file_name, self.errors)


def _has_comma(text: str) -> bool:
    """Return whether `text` has a comma outside its inline ranges and its thousands separators."""
    return "," in re.sub(r"\{[^{}]*\}|(?<=\d),\d{3}\b", "", text)


def _has_folded_lines(node: yaml.ScalarNode) -> bool:
    """Return whether `node` joins lines that were probably meant as separate items.

    Quoted text and long wrapped lines are treated as intentional.
    """
    start, end = node.start_mark, node.end_mark
    if node.style in ("'", '"'):
        return False
    lines = (" " * start.column + (start.buffer or "")[start.index : end.index]).splitlines()
    if node.style:  # The first line of a block scalar is its indicator.
        lines = lines[1:]
    lines = [line for line in lines if line.strip()]
    is_wrapped = all(len(line) >= MIN_WRAPPED_LINE_LENGTH for line in lines[:-1])
    return not is_wrapped or any(line.lstrip().startswith("- ") for line in lines[1:])


def read_document(path: Path, file_name: str, errors: list[str]) -> YamlValue:
    """Return the root of the file at `path`. Reading from it appends messages to `errors`, under `file_name`."""
    try:
        root = yaml.compose(read_text(path), Loader=yaml.BaseLoader) or yaml.compose("{}", Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        has_tab = "'\\t'" in str(error)
        hint = "indent with spaces, not tabs" if has_tab else "put quotes around text that starts with [ or {"
        raise UserError(f"{path} is not valid YAML ({hint}): {error}") from error
    except RecursionError:
        root = None
    if root is None or not _is_within_limits(root):
        raise UserError(f"{path} exceeds the limits of {MAX_NESTING_DEPTH} levels of nesting and {MAX_NODES:,} values")
    return YamlValue(root, file_name, errors)


def wrap_data(data: object, name: str, errors: list[str]) -> YamlValue:
    """Return JSON `data` as if it were a file called `name`, without line numbers."""

    def create_node(value: object) -> yaml.Node:
        if isinstance(value, dict):
            pairs = [(create_node(key), create_node(item)) for key, item in value.items()]
            return yaml.MappingNode("", pairs, NO_MARK, NO_MARK)
        if isinstance(value, list):
            return yaml.SequenceNode("", list(map(create_node, value)), NO_MARK, NO_MARK)
        if isinstance(value, str):
            return yaml.ScalarNode("", value, NO_MARK, NO_MARK, '"')
        return yaml.ScalarNode("", json.dumps(value), NO_MARK, NO_MARK)

    return YamlValue(create_node(data), name, errors)


def _is_within_limits(root: yaml.Node) -> bool:
    """Check the depth and node count with aliases expanded, since aliases can make a short file infinite."""
    queue = [(root, 0)]
    for node, depth in queue:  # The loop appends to `queue`.
        if depth > MAX_NESTING_DEPTH or len(queue) > MAX_NODES:
            return False
        if isinstance(node, yaml.MappingNode):
            queue += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            queue += [(item, depth + 1) for item in node.value]
    return True

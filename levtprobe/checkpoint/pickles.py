"""Reading a pickle as plain data.

The opcodes are interpreted here, and none of them imports or calls anything: a class, a function or an instance
becomes an `Opaque` that only remembers what the pickle said about it.
"""

import pickletools
from dataclasses import dataclass
from typing import IO, Any

from levtprobe import limits

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "INT", "LONG", "LONG1", "LONG4", "BINFLOAT", "FLOAT", "NONE"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "UNICODE", "BINSTRING", "SHORT_BINSTRING"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_SCALARS = (str, int, float, bytes, type(None))
MOST_OPCODES = 5 * limits.SETTINGS_BYTES  # A big model's checkpoint has about a hundred thousand.


@dataclass(eq=False, repr=False)
class Opaque:
    name: str  # Such as `argparse.Namespace`.
    arguments: tuple[Any, ...] = ()
    state: Any = None


def read_pickle(stream: IO[bytes]) -> tuple[Any, list[Any]]:
    """The next pickle's value, and its persistent ids, which also stand in the value as they are.

    A damaged pickle raises ValueError, LookupError or TypeError.
    """
    stack: list[Any] = []
    outer: list[list[Any]] = []
    memo: dict[Any, Any] = {}
    persistent = []
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        if count > MOST_OPCODES:
            raise ValueError(f"its index has over {MOST_OPCODES:,} entries")
        name, items = opcode.name, []
        if pickletools.markobject in opcode.stack_before:
            items, stack = stack, outer.pop()
        if name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name in _LITERALS:
            stack.append(argument)
        elif name == "MARK":
            outer.append(stack)
            stack = []
        elif name == "BINPERSID":
            persistent.append(stack[-1])
        elif name not in ("PROTO", "FRAME", "POP_MARK", "STOP"):
            _assemble(name, argument, items, stack)
    return stack[-1], persistent


def _assemble(opcode: str, argument: Any, items: list[Any], stack: list[Any]) -> None:
    """Apply an opcode that makes or fills a container or an object. `items` is what followed the last mark."""

    def pop(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    match opcode:
        case "NEWTRUE" | "NEWFALSE":
            stack.append(opcode == "NEWTRUE")
        case "EMPTY_DICT":
            stack.append({})
        case "EMPTY_LIST" | "EMPTY_SET":
            stack.append([])
        case "EMPTY_TUPLE" | "TUPLE" | "FROZENSET":
            stack.append(tuple(items))
        case "TUPLE1" | "TUPLE2" | "TUPLE3":
            stack.append(tuple(pop(int(opcode[-1]))))
        case "APPEND" | "APPENDS" | "ADDITEMS":
            items = pop(1) if opcode == "APPEND" else items
            if isinstance(stack[-1], list):
                stack[-1].extend(items)
        case "SETITEM" | "SETITEMS":
            items = pop(2) if opcode == "SETITEM" else items
            if isinstance(stack[-1], dict):  # Other keys are never needed, and can be very slow to hash.
                pairs = zip(items[::2], items[1::2], strict=True)
                stack[-1].update(pair for pair in pairs if isinstance(pair[0], _SCALARS))
        case "GLOBAL":
            stack.append(Opaque(argument.replace(" ", ".")))
        case "STACK_GLOBAL":
            stack.append(Opaque(".".join(pop(2))))
        case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
            maker, arguments, *_ = pop(3 if opcode == "NEWOBJ_EX" else 2)
            if not isinstance(maker, Opaque) or not isinstance(arguments, tuple):
                raise ValueError("its index calls something that is not a function")
            is_dict = maker.name in ("collections.OrderedDict", "collections.defaultdict")
            stack.append({} if is_dict else Opaque(maker.name, arguments))
        case "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Opaque):
                stack[-1].state = state
        case "POP":
            stack.pop()
        case _:
            raise ValueError(f"its index has the pickle opcode {opcode}, which torch does not write")

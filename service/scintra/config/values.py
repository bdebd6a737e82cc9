"""Value types that accept what people type, and the base of every section."""

import difflib
import ipaddress
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

ANY_AE_TITLE = "*"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, data: Any) -> Any:
        """Keys are read in any letter case, and a key with nothing after it is left out."""
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name for name, field in cls.model_fields.items()}
        normalised: dict[str, Any] = {}
        for key, value in data.items():
            known = re.sub("[- ]", "_", key.lower())
            name = known if known in fields else key
            if name in normalised:
                raise ValueError(f"{name!r} is given twice; remove one")
            normalised[name] = value
        return {
            key: value
            for key, value in normalised.items()
            if value is not None or key not in fields or key in cls.never_blank()
        }

    @classmethod
    def never_blank(cls) -> Iterable[str]:
        """Keys that limit what is done. A blank one is an error: it would remove the limit."""
        return ()


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A clause that offers the closest choice, or else lists a few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]!r}?"
    if not by_folded:
        return "none is defined"
    return f"choose from {', '.join(by_folded.values())}" if len(by_folded) < 20 else "check it"


def _as_list(value: Any) -> Any:
    if value is None:
        raise ValueError("this has no value; give it one, or remove the line")
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _fraction(value: Any) -> Any:
    written = str(value).strip()
    if isinstance(value, str):
        if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE]-?\d{1,2})?\s*(%?)", written)):
            raise ValueError(f"{written!r} is not a fraction; write half as 0.5 or 50%")
        value = float(Decimal(match[1] + (match[2] or "")) / (100 if match[3] else 1))
    if isinstance(value, int | float) and not 0 < value <= 1:
        fix = "write half as 0.5 or 50%"
        if 1 < value <= 100 and "%" not in written:
            fix = f"did you mean {written}%?"
        raise ValueError(f"a fraction must be over 0 and at most 1, not {written}; {fix}")
    return value


def _count(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d{1,2})?) ?([kKmM]?)", value.replace("_", ""))
    ambiguous = re.fullmatch(r"\d+\.\d{3}", value)  # in many countries 500.000 is 500k
    if match and not ambiguous:
        number = Decimal(match[1]) * {"": 1, "k": 1000, "m": 10**6}[match[2].lower()]
        if number == int(number):
            return int(number)
    raise ValueError(f"{value!r} is not a number of counts; write it as 500000, 500k or 0.5M")


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise ValueError(
            f"{title!r} is not an AE title: use 1 to 16 ASCII characters, without a backslash"
        )
    return title


def _host(host: str) -> str:
    try:
        ipaddress.ip_network(host, strict=False)
    except ValueError:
        name = re.fullmatch(r"(\w[\w-]{0,62}\.)*[A-Za-z][\w-]{0,62}\.?", host, re.ASCII)
        if not name:
            raise ValueError(
                f"{host!r} is not an address; write one such as 10.0.0.7, 10.0.0.0/24 or "
                "pacs.example.org, and give the port under its own key"
            ) from None
    return host


def is_loopback(host: str) -> bool:
    """For an address, a range or a host name."""
    try:
        return ipaddress.ip_network(host, strict=False).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _addresses(written: str) -> str:
    try:
        return str(ipaddress.ip_network(written, strict=False))
    except ValueError:
        raise ValueError(f"{written!r} is not an address, or a range such as 10.0.4.0/24") from None


def url_like(example: str, *other_schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        scheme, _, rest = url.partition("://")
        if not (rest and scheme.lower() in (example.partition(":")[0], *other_schemes)):
            raise ValueError(f"write it in the form {example}")  # the value may hold a password
        return f"{scheme.lower()}://{rest}"

    return AfterValidator(check)


def path_fault(path: Path) -> str | None:
    """Linux would take these as odd local names, so files would go to the wrong place unnoticed."""
    written = str(path)
    if "\0" in written:
        return "a path can't hold a NUL character"
    if re.match(r"\\\\|[A-Za-z]:\\|[A-Za-z][A-Za-z0-9]*:/", written):
        return (
            "this is a Windows path or a network address; mount the share on this machine, "
            "and give its path here, such as /mnt/physics"
        )
    if re.match(r"\$[{A-Za-z_]|%\w+%", written):
        return "variables are not replaced in a path; write it in full"
    return None


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if fault := path_fault(path):
        raise ValueError(fault)
    folder: Path = info.context["folder"] if info.context else Path.cwd()
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def same_ae_title(one: str, other: str) -> bool:
    return one.upper() == other.upper()


type OneOrMore[T] = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
type AnyCase[T] = Annotated[T, BeforeValidator(_lower)]
Fraction = Annotated[float, BeforeValidator(_fraction)]
Count = Annotated[int, BeforeValidator(_count), Field(gt=0)]
AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Addresses = Annotated[str, AfterValidator(_addresses)]
Port = Annotated[int, Field(ge=1, le=65535)]
ConfigPath = Annotated[Path, AfterValidator(_beside_the_file)]

"""The numbering plans of `phonenumbers`, compiled to regular expressions. Its own parser is far slower."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from phonenumbers import PhoneMetadata

_TYPES = ("fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost", "personal_number", "voip", "pager", "uan")
_TRUNK_ZERO_REGIONS = ("GB", "FR", "DE", "AU", "NL", "CH", "JP", "IN")


class Plan(NamedTuple):
    """The national numbers under one country code."""

    valid: re.Pattern[bytes]
    lengths: frozenset[int]
    shortest: int


def _valid_numbers(regions: Iterable["PhoneMetadata"]) -> str:
    types = (getattr(region, name) for region in regions for name in _TYPES)
    return "|".join(dict.fromkeys(filter(None, (each and each.national_number_pattern for each in types))))


def _regions(code: int) -> list["PhoneMetadata"]:
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata

    names = COUNTRY_CODE_TO_REGION_CODE.get(code, ())
    return [region for name in names if (region := PhoneMetadata.metadata_for_region_or_calling_code(code, name))]


@cache
def plan_for(country_code: bytes) -> Plan | None:
    regions = _regions(int(country_code))
    if not regions:
        return None
    lengths = frozenset(n for region in regions if region.general_desc for n in region.general_desc.possible_length)
    return Plan(re.compile(_valid_numbers(regions).encode()), lengths, min(lengths))


@lru_cache(maxsize=1024)
def national_formats(group_lengths: tuple[int, ...]) -> list[re.Pattern[bytes]]:
    """For each region that dials 0 first and has such groups, a pattern for a valid number in its usual groups."""
    from phonenumbers import PhoneMetadata

    example = " ".join("0" * length for length in group_lengths)
    return [
        _national_format(region.id)
        for region in filter(None, map(PhoneMetadata.metadata_for_region, _TRUNK_ZERO_REGIONS))
        if any(re.fullmatch((each.pattern or "").replace(")(", ") ("), example) for each in region.number_format)
    ]


@cache
def _national_format(name: str) -> re.Pattern[bytes]:
    from phonenumbers import PhoneMetadata

    region = PhoneMetadata.metadata_for_region(name)
    assert region
    valid = _valid_numbers(_regions(region.country_code or 0))
    formats = (f"(?={(each.leading_digits_pattern or [''])[-1]}){each.pattern}" for each in region.number_format)
    return re.compile(rf"(?=(?:{valid})\Z)(?:{'|'.join(formats)})".encode())

"""ISO 8601 dates and times from text to tokens and back. A token counts seconds since 1970, in UTC.

Dates are converted by Howard Hinnant's `days_from_civil` and `civil_from_days`, whose constants these are.
"""

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, forms
from streamcode.codec.records.syntaxes.chars import DASH, ZERO, put, put_digits, read_digits
from streamcode.codec.records.syntaxes.decimals import MAX_NUMBER, POWERS, shifted, stripped
from streamcode.codec.records.tokens import Text, Token
from streamcode.kernels.jit import inline, noinline

_LETTER_T, _LETTER_Z = b"TZ"
_DAY = 86400
_MAX_PLACES = 9

# The bits of a form that only times have.
_MINUTES, _SECONDS, _SPACED, _SLASHED, _WEST = (1 << n for n in range(11, 16))
_ZONE_AT, _ZONE = 16, 7  # its length: 0, Z, +01, +0100 or +01:00
UTC_FORM = forms.TIME | _MINUTES | _SECONDS | 1 << _ZONE_AT
_AHEAD_AT, _AHEAD = 19, 2047  # in minutes


@inline
def days_from_civil(year: int, month: int, day: int) -> int:
    year -= month <= 2
    into_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + into_year - 719468


@inline
def civil_from_days(days: int) -> tuple[int, int, int]:
    era, into_era = divmod(days + 719468, 146097)
    year = (into_era - into_era // 1460 + into_era // 36524 - into_era // 146096) // 365
    into_year = into_era - (365 * year + year // 4 - year // 100)
    month = (5 * into_year + 2) // 153
    return era * 400 + year + (month >= 10), (month + 2) % 12 + 1, into_year - (153 * month + 2) // 5 + 1


@inline
def _ahead(form: int) -> int:
    """Return the seconds by which the zone is ahead of UTC."""
    return (form >> _AHEAD_AT & _AHEAD) * (-60 if form & _WEST else 60)


@inline
def _pair(text: Text, at: int, limit: int) -> int:
    """Read two digits below a limit. Anything else gives a number so low that any sum with it is negative."""
    number = read_digits(text, at, 2)
    return number if 0 <= number < limit else -_DAY


@noinline
def parse_time(text: Text, at: int, end: int, token: Token) -> bool:
    """Fill in `token` from `text[at:end]`, if `print_time` can spell it just as the text does."""
    mark = peek(text, at + 4)
    if end - at < 10 or (mark != DASH and mark != chars.SLASH) or peek(text, at + 7) != mark:
        return False
    year, month, day = read_digits(text, at, 4), _pair(text, at + 5, 13), _pair(text, at + 8, 32)
    days = days_from_civil(year, month, day)
    if min(year, month, day) < 1 or (day > 28 and civil_from_days(days)[2] != day):
        return False
    form = forms.TIME | (mark == chars.SLASH) * _SLASHED
    seconds = fraction = places = 0
    at += 10
    spaced = peek(text, at) == chars.SPACE
    if end - at >= 6 and (spaced or peek(text, at) == _LETTER_T) and peek(text, at + 3) == chars.COLON_SIGN:
        form |= _MINUTES | spaced * _SPACED
        seconds = 3600 * _pair(text, at + 1, 24) + 60 * _pair(text, at + 4, 60)
        at += 6
        if end - at >= 3 and peek(text, at) == chars.COLON_SIGN:
            form |= _SECONDS
            seconds += _pair(text, at + 1, 60)
            at += 3
            if end - at >= 2 and (peek(text, at) == chars.POINT or peek(text, at) == chars.COMMA_SIGN):
                while places < min(end - at - 1, _MAX_PLACES) and chars.is_digit(peek(text, at + places + 1)):
                    places += 1
                fraction = read_digits(text, at + 1, places)
                form |= (peek(text, at) == chars.COMMA_SIGN) * forms.COMMA
                form |= (peek(text, at + places) == ZERO) * places << forms.PLACES_AT
                at += places + (places > 0)
    zone = _parse_zone(text, at, end - at)
    if seconds < 0 or zone < 0:
        return False
    seconds += days * _DAY - _ahead(zone)
    fraction, power = stripped(fraction, -places)
    if abs(seconds) >= MAX_NUMBER // POWERS[-power]:
        return False
    token.number, token.exponent = stripped(seconds * POWERS[-power] + fraction, power)
    token.form, token.free, token.places = form | zone, (places == 0) * forms.COMMA, places
    return True


@inline
def _parse_zone(text: Text, at: int, length: int) -> int:
    sign: int = peek(text, at)
    if length == 0 or (length == 1 and sign == _LETTER_Z):
        return length << _ZONE_AT
    if not (length == 3 or length == 5 or (length == 6 and peek(text, at + 3) == chars.COLON_SIGN)):
        return -1
    minutes = 60 * _pair(text, at + 1, 24) + (_pair(text, at + length - 2, 60) if length > 3 else 0)
    if minutes < 0 or not chars.is_sign(sign):
        return -1
    return length << _ZONE_AT | (sign == DASH) * _WEST | minutes << _AHEAD_AT


@inline
def _put_pair(out: Text, at: int, mark: int, number: int) -> int:
    return put(out, put(out, put(out, at, mark), ZERO + number // 10), ZERO + number % 10)


@noinline
def print_time(out: Text, at: int, token: Token) -> int:
    """Write `token` to `out` at `at`, and return where it ends."""
    form, number, power = token.form, token.number, token.exponent
    whole = shifted(number, power)
    days, seconds = divmod(whole + _ahead(form), _DAY)
    year, month, day = civil_from_days(days)
    mark = chars.SLASH if form & _SLASHED else DASH
    at = _put_pair(out, _put_pair(out, put_digits(out, at, year, 4), mark, month), mark, day)
    if form & _MINUTES:
        at = _put_pair(out, at, chars.SPACE if form & _SPACED else _LETTER_T, seconds // 3600)
        at = _put_pair(out, at, chars.COLON_SIGN, seconds // 60 % 60)
    if form & _SECONDS:
        at = _put_pair(out, at, chars.COLON_SIGN, seconds % 60)
        needed = max(-power, 0)
        places = max(needed, form >> forms.PLACES_AT & forms.PLACES)
        if places > 0:
            at = put(out, at, chars.COMMA_SIGN if form & forms.COMMA else chars.POINT)
            at = put_digits(out, at, number - shifted(whole, needed), needed)
            at = put_digits(out, at, 0, places - needed)
    zone, minutes = form >> _ZONE_AT & _ZONE, form >> _AHEAD_AT & _AHEAD
    if zone == 1:
        at = put(out, at, _LETTER_Z)
    elif zone > 1:
        at = _put_pair(out, at, DASH if form & _WEST else chars.PLUS, minutes // 60)
        if zone > 3:
            at = put_digits(out, put(out, at, chars.COLON_SIGN) - (zone == 5), minutes % 60, 2)
    return at

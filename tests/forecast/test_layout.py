import zlib

from streamcode.forecast import fleet
from streamcode.forecast.online.layout import InputLag, ModelState, Past, Season, Trial


def scalars(kind, at=0):
    """The offset, type and shape of each field, in the order of declaration and without its name."""
    if kind.names is None:
        return [(at, kind.base.str, kind.shape)]
    return [each for name in kind.names for each in scalars(kind[name], at + kind.fields[name][1])]


def test_the_state_version_stands_for_this_layout():
    """Stored models are these bytes. If a field has moved or changed its type, change STATE_VERSION too."""
    structs = [each.dtype for each in (ModelState, Past, Trial, Season, InputLag)]
    assert (fleet.STATE_VERSION, fleet.new_states(1).size) == (1016502856, 1624)
    assert [(kind.itemsize, zlib.crc32(repr(scalars(kind)).encode())) for kind in structs] == [
        (2368, 2017733678),
        (192, 4043109898),
        (512, 1932667754),
        (16, 2469349431),
        (128, 2579812147),
    ]

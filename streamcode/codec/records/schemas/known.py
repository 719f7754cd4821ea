"""The Protobuf schemas that are recognised unasked: OTLP metrics, Prometheus remote-write and Sparkplug B.

The numbers and types are those of the protocols. A name that starts with `_` is left out of fields' names.
The options give a member's `role`, a `flag`, and the decimal `places` of a time in seconds. A message must
have members that are `telling` 1 and 2 to count as one of these. Members that are not listed hold no samples.
"""

from functools import cache

from streamcode.codec.records.schemas.proto import compile_proto
from streamcode.codec.records.syntaxes.members import Type

_POINT_TIMES = """
    fixed64 start_time_unix_nano = 2 [role = UNSAMPLED, places = 9];
    fixed64 time_unix_nano = 3 [role = CLOCK, places = 9, telling = 1];
"""
_COUNT = "fixed64 count = 4 [flag = IMPLICIT];"
_TOTALS = f"{_COUNT} double sum = 5;"
_ATTRIBUTES = "[role = TAG, flag = PAIR];"

_OTLP = f"""
message Request {{ repeated ResourceMetrics _resource_metrics = 1; }}
message ResourceMetrics {{ Resource _resource = 1; repeated ScopeMetrics _scope_metrics = 2; }}
message Resource {{ Attribute _attributes = 1 {_ATTRIBUTES} }}
message Attribute {{ string _key = 1; Any _value = 2; }}
message Any {{ string _text = 1; bool _bool = 2; int64 _int = 3; double _double = 4; bytes _bytes = 7; }}
message ScopeMetrics {{ Scope scope = 1 [role = UNSAMPLED]; repeated Metric _metrics = 2; }}
message Scope {{ string name = 1; string version = 2; }}
message Metric {{
    string name = 1 [role = METRIC, telling = 2];
    string description = 2 [role = UNSAMPLED];
    string unit = 3 [role = UNSAMPLED];
    Numbers _gauge = 5; Numbers _sum = 7; Histograms _histogram = 9; Exponentials _exponential = 10;
    Summaries _summary = 11;
}}
message Numbers {{ repeated Number _points = 1; }}
message Number {{
    {_POINT_TIMES} double _double = 4; sfixed64 _int = 6; Attribute _attributes = 7 {_ATTRIBUTES}
}}
message Histograms {{ repeated Histogram _points = 1; }}
message Histogram {{
    {_POINT_TIMES} {_TOTALS} double min = 11; double max = 12; Attribute _attributes = 9 {_ATTRIBUTES}
    repeated fixed64 bucket_counts = 6 [flag = INDEXED];
    repeated double explicit_bounds = 7 [flag = INDEXED, role = UNSAMPLED];
}}
message Exponentials {{ repeated Exponential _points = 1; }}
message Exponential {{
    {_POINT_TIMES} {_TOTALS} double min = 12; double max = 13; Attribute _attributes = 1 {_ATTRIBUTES}
}}
message Summaries {{ repeated Summary _points = 1; }}
message Summary {{
    {_POINT_TIMES} {_COUNT} double sum = 5 [flag = IMPLICIT];
    repeated Quantile _quantiles = 6; Attribute _attributes = 7 {_ATTRIBUTES}
}}
message Quantile {{ double quantile = 1 [role = TAG, flag = IMPLICIT]; double _value = 2 [flag = IMPLICIT]; }}
"""

# The label `__name__` is its other evidence.
_REMOTE_WRITE = f"""
message Request {{ repeated Series _series = 1; }}
message Series {{ Label _labels = 1 {_ATTRIBUTES} repeated Sample _samples = 2; }}
message Label {{ string _name = 1; string _value = 2; }}
message Sample {{
    double _value = 1 [flag = IMPLICIT]; int64 timestamp = 2 [role = CLOCK, places = 3, telling = 1];
}}
"""

_SPARKPLUG = """
message Payload {
    uint64 timestamp = 1 [role = CLOCK, places = 3];
    repeated Metric _metrics = 2;
    uint64 seq = 3 [role = UNSAMPLED];
}
message Metric {
    string name = 1 [role = NAME];
    uint64 alias = 2 [role = NAME];
    uint64 timestamp = 3 [role = CLOCK, places = 3, telling = 1];
    uint32 datatype = 4 [role = UNSAMPLED, flag = DATATYPE, telling = 1];
    int64 _int = 10 [flag = TYPED, telling = 2];
    int64 _long = 11 [telling = 2];
    float _float = 12 [telling = 2];
    double _double = 13 [telling = 2];
    bool _boolean = 14 [telling = 2];
    string _string = 15 [telling = 2];
}
"""


@cache
def known_schemas() -> dict[str, Type]:
    """Return each schema's first message, by its name in `Schemas`."""
    texts = {"otlp": _OTLP, "remote_write": _REMOTE_WRITE, "sparkplug": _SPARKPLUG}
    return {name: compile_proto([text], annotated=True).inner[0] for name, text in texts.items()}

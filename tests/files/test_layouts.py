"""Every row is accounted for: data is kept, and whatever is passed over is said in one line."""

import logging

import pytest

from streamcode.errors import DataError

ROWS = [f"2024-01-{day:02},{day}.5" for day in range(1, 13)]
BODY = "".join(row + "\n" for row in ROWS)
CLEAN = "date,value\n" + BODY
WIDER = "".join(row + ",5\n" for row in ROWS[3:])
LAYOUTS = {
    "clean": (CLEAN, None),
    "wider later": ("date,value\n" + BODY[: 3 * 15] + "date,value,volts\n" + WIDER, "date,value,volts"),
    "joined files": ("date,value\n" + BODY[: 3 * 15] + "date,value\n" + BODY[3 * 15 :], "repeated"),
    "reordered later": (CLEAN.replace(ROWS[-1], "value,date\n12.5,2024-01-12"), "repeated"),
    "logger": ('"TOA5","Site","CR1000","1"\n"date","value"\n"TS","Deg C"\n"","Avg"\n' + BODY, "3 lines"),
    "levels of names": ("Price,value\nTicker,ABC\ndate,\n" + BODY, "Ticker"),
    "dashes for units": ("date,value\n,-\n" + BODY, "1 line"),
    "annotations": ("#group,false\n#datatype,double\n" + CLEAN, "#group"),
    "facts above": ("latitude,longitude,height\n52.5,13.4,38\n\n" + CLEAN, "2 lines"),
    "pairs above": ("Station,Berlin\nHeight,38\n" + CLEAN, "Station"),
    "long title": ("A line of the title\n" * 40 + CLEAN, "40 lines"),
    "trailing delimiters below the names": ("date,value\n" + BODY.replace("\n", ",\n"), None),
    "trailing delimiter in the names": ("date,value,\n" + BODY, None),
    "some trailing delimiters": (CLEAN.replace("3.5\n", "3.5,\n"), None),
    "cut": (CLEAN + "2024-01-1", "cut short"),
    "cut in quotes": (CLEAN + '"2024-01-1', "cut short"),
    "total in another language": (CLEAN + "Razem,84\n", "Razem"),
    "totals and notes": (CLEAN + "Sum,84\nMean,7\n\nSource: the mast, 2024, raw\n", "3 lines"),
    "comment among rows": (CLEAN.replace("3.5\n", "3.5\n# restarted, twice\n"), "restarted"),
    "spaces": ("date value\n" + BODY.replace(",", "   "), None),
    "spaces and times": ("date value\n" + BODY.replace(",", " 00:00:00 "), None),
    "spaces, with times apart": ("date time value\n" + BODY.replace(",", " 00:00:00 "), None),
    "percentages": (CLEAN.replace("5\n", "5%\n"), None),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_all_rows_are_read_and_the_rest_is_said(read, caplog, name):
    content, said = LAYOUTS[name]
    with caplog.at_level(logging.INFO, "streamcode"):
        table = read(content)
    assert table["value"].tolist() == [day + 0.5 for day in range(1, 13)]
    assert table.timeline("date").text() == [row[:10] for row in ROWS]
    assert [said in message for message in caplog.messages] == [True] * bool(said)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date,value\n" + BODY[: 3 * 15] + WIDER, "fields"),
        (BODY[: 3 * 15] + WIDER, "fields"),
        (CLEAN.replace("1.5", "broken", 1), "row 1 has 'broken'"),
        (CLEAN.replace("12.5", "broken"), "row 12 has 'broken'"),
        ("id,x,value\nA,bad,bad\n" + "B,1,2\n" * 9, "row 1 has 'bad'"),
        (CLEAN.replace("3.5", '"3.5'), "quote"),
    ],
)
def test_a_row_that_looks_like_data_is_never_passed_over(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)["value"]


@pytest.mark.parametrize(
    ("style", "last", "cut"),
    [
        *(("{:.2f}", last, True) for last in ("1", "12", "12.", "12.3")),
        *(("{:.2f}", last, False) for last in ("12.34", "12.345", "12.3\n", '"12.3"')),
        *(("{:.3e}", last, True) for last in ("1.234", "1.234e", "1.234e+0")),
        ("{:.3e}", "1.234e-01", False),
        ("{:g}", "12.3", False),  # the digits vary
        ("{:.0f}.25", "12.3", False),  # nothing shows that they would be padded
        ("{:.0f}", "1", False),
    ],
)
def test_a_last_number_that_lacks_the_digits_of_all_others_was_cut(read, caplog, style, last, cut):
    rows = "".join(f"{day},{style.format(10 + day / 4)}\n" for day in range(12))
    with caplog.at_level(logging.INFO, "streamcode"):
        assert len(read(f"day,value\n{rows}12,{last}")["value"]) == 13 - cut
    assert ["cut short" in message for message in caplog.messages] == [True] * cut


def test_a_backslash_escapes_only_a_quote(read):
    table = read('path,note,n\nC:\\data\\new,"a \\"b\\"",1\nD:\\x,c,2\n')
    assert (table["path"].tolist(), table["note"].tolist()) == (["C:\\data\\new", "D:\\x"], ['a "b"', "c"])
    assert read('path,n\n"C:\\data\\",1\n"D:\\",2\n')["path"].tolist() == ["C:\\data\\", "D:\\"]


@pytest.mark.parametrize("mark", ["-999", "-9999", "9999", "-99.9"])
def test_a_mark_for_gaps_is_not_taken_for_a_value(read, mark):
    content = CLEAN.replace("12.5", str(float(mark)))
    with pytest.raises(DataError, match=f"--missing {mark} "):
        read(content).numbers("value")
    assert str(read(content, missing=(mark,)).numbers("value")[-1]) == "nan"
    assert read(content, missing=("none",)).numbers("value")[-1] == float(mark)


def test_years_name_columns_after_several_of_labels(read):
    rows = "".join(f"Land {at},L{at},{at}.5,{at}.25,{at}.75\n" for at in range(12))
    table = read("Source,Survey\n\nCountry,Code,1990,1991,1992\n" + rows)
    assert (list(table), table.rows) == (["Country", "Code", "1990", "1991", "1992"], 12)


def test_accounts_and_lakhs_are_numbers(read):
    table = read('a,b\n" $(1,100.50)","12,34,567.5"\n$-3.25,"1,000.5"\n"$ 2.00",3\n')
    assert (table["a"].tolist(), table["b"].tolist()) == ([-1100.5, -3.25, 2], [1234567.5, 1000.5, 3])

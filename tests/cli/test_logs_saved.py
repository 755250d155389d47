"""One made-up log, as people and spreadsheets save it."""

import gzip
import re

import pytest
from made_up import START, each_gpu, stamp

ENERGY_J = 8300 + 2 * 0.5 * 30


def table(form="%Y-%m-%d %H:%M:%S"):
    return "timestamp,gpu,power_w\n" + each_gpu(lambda t, gpu, w: f"{t},{gpu},{w}.5\n", form)


CLEAN = table()
HEADER, ROWS = CLEAN.split("\n", 1)
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.5", r'"\1,5"', CLEAN),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Latin-1 title": ("Mesure \xe9t\xe9\n" + CLEAN).encode("latin-1"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title rows": f"Power report,,\nExported,2024-04-06,\n,,\n{CLEAN}",
    "sep line": f"sep=;\n{CLEAN.replace(',', ';')}",
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "capitals": CLEAN.upper(),
    "row of units": f"timestamp,gpu,power\n,,W\n{ROWS}",
    "row of totals": f"{CLEAN}Total,,1034\n",
    "index column": f",{HEADER}\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.splitlines())),
    "no header under a title": f"Power report,,\n\n{ROWS}",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_same_result_as_the_clean_file(joulekit, name):
    result = joulekit.analyze(joulekit.write("log.csv", SAVED[name]))
    assert (result["energy_j"], result["peak_w"]) == (pytest.approx(ENERGY_J), 361)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S.000",
        "%Y%m%d_%H%M%S",
        "%Y%m%d%H%M%S",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        '"%B %d, %Y %H:%M:%S"',
        "%a %b %d %H:%M:%S UTC %Y",
        "%M:%S.0",
    ],
)
def test_spellings_of_a_date(joulekit, form):
    result = joulekit.analyze(joulekit.write("log.csv", table(form)))
    assert result["energy_j"] == pytest.approx(ENERGY_J)


def test_day_and_month_that_change_the_result(joulekit):
    rows = "".join(f"{stamp(START + day * 86400, '%d/%m/%Y %H:%M')},10\n" for day in range(3))
    log = joulekit.write("log.csv", f"time,power_w\n{rows}")
    assert re.search("log.csv: line 3: .*--date-order", joulekit.refusal("analyze", log))
    assert joulekit.analyze(log, "--date-order", "dmy")["energy_j"] == 10 * 2 * 86400


def test_comma_that_may_part_thousands(joulekit):
    log = joulekit.write("log.csv", "time_s;power_w\n0;1,200\n10;1,400\n")
    assert re.search("line 2: '1,200'.*--decimal", joulekit.refusal("analyze", log))
    assert joulekit.analyze(log, "--decimal", "comma")["energy_j"] == pytest.approx(13)
    assert joulekit.analyze(log, "--decimal", "point")["energy_j"] == 13000


def test_row_with_more_fields_than_the_header(joulekit):
    log = joulekit.write("log.csv", "time_s,power_w\n0,100\n10,1,250\n20,100\n")
    assert re.search("line 3: 3 fields.*--skip-bad-rows", joulekit.refusal("analyze", log))
    assert joulekit.analyze(log, "--skip-bad-rows")["energy_j"] == 2000


def test_times_that_a_spreadsheet_rounded(joulekit):
    log = joulekit.write("log.csv", "timestamp,power_w\n" + "1.7123E+12,100\n" * 3)
    assert "lost its last digits" in joulekit.refusal("analyze", log)


def test_spl_with_semicolons_or_split_watts(joulekit):
    text = "".join(f"Time;04-05-2024 06:17:{s}.000;Watts;100,5;Volts;230,1\n" for s in (10, 20))
    assert joulekit.analyze(joulekit.write("spl.txt", text))["energy_j"] == 1005
    assert "line 1" in joulekit.refusal(
        "analyze", joulekit.write("spl.txt", text.replace(";", ","))
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04" + bytes(99), "save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Excel workbook"),
        (bytes(range(256)), "binary data"),
        (b"", "empty"),
        (b"time_s,power_w\n", "no rows"),
        (b"Dear reader\nthere is nothing here\n", "no table"),
    ],
)
def test_file_that_is_no_log(joulekit, content, cause):
    assert cause in joulekit.refusal("analyze", joulekit.write("log.csv", content))

from io import BytesIO

import pytest
from pydicom import dcmread

import scintra
from scintra.dicom.io.attributes import items, text, texts
from scintra.dicom.io.reading import read_bytes
from tests.support.exact_bytes import file_with, stored
from tests.support.objects import as_bytes, halved, item, result_files, results, scan


def kanji(words, back=b"\x1b(B"):
    return words.encode("iso2022_jp_2").removesuffix(b"\x1b(B") + back


SINGLE_BYTE = {
    100: ("Ganzkörper", "latin_1", b"A"),
    101: ("Całe ciało", "iso8859_2", b"B"),
    109: ("Ġisem sħiħ", "iso8859_3", b"C"),
    110: ("Ķermenis", "iso8859_4", b"D"),
    144: ("Всё тело", "iso8859_5", b"L"),
    127: ("عظام", "iso8859_6", b"G"),
    126: ("Οστά", "iso8859_7", b"F"),
    138: ("עצמות", "iso8859_8", b"H"),
    148: ("Tüm vücut ş", "iso8859_9", b"M"),
    203: ("Cœur Šárka €", "iso8859_15", b"b"),
    166: ("กระดูก", "tis_620", b"T"),
}
TEXTS = [
    *((f"ISO_IR {n}", words, words.encode(codec)) for n, (words, codec, _) in SINGLE_BYTE.items()),
    *(
        (f"\\ISO 2022 IR {n}", words, b"\x1b-" + final + words.encode(codec))
        for n, (words, codec, final) in SINGLE_BYTE.items()
    ),
    ("ISO_IR 13", "ﾎﾈｼﾝﾁ WB", "ﾎﾈｼﾝﾁ WB".encode("shift_jis")),
    ("ISO 2022 IR 13\\ISO 2022 IR 87", "ﾎﾈ 全身", b"\xce\xc8 " + kanji("全身", b"\x1b(J")),
    ("\\ISO 2022 IR 87\\ISO 2022 IR 13", "全身ﾎﾈ", kanji("全身") + b"\x1b)I\xce\xc8"),
    ("\\ISO 2022 IR 87", "骨 本 ま", kanji("骨 本 ま")),  # their bytes include \ and ^
    ("ISO 2022 IR 87", "骨 WB", kanji("骨") + b" WB"),
    ("\\ISO 2022 IR 87\\ISO 2022 IR 159", "森鷗外", kanji("森鷗外")),
    ("\\ISO 2022 IR 149", "전신 뼈", b"\x1b$)C" + "전신 뼈".encode("euc_kr")),
    ("\\ISO 2022 IR 58", "全身 骨", b"\x1b$)A" + "全身 骨".encode("gb2312")),
    ("\\ISO 2022 IR 58", "全身 骨", "全身 骨".encode("gb2312")),
    ("ISO 2022 IR 100\\ISO 2022 IR 144", "ö ж ö", b"\xf6 \x1b-L\xd6 \x1b-A\xf6"),
    ("GBK", "全身 乗", "全身 乗".encode("gbk")),  # its last byte is a backslash
    ("GB18030", "全身 𠀀", "全身 𠀀".encode("gb18030")),
    ("ISO_IR 192", "骨 ö", "骨 ö".encode()),
    ("UTF-8", "骨 ö", "骨 ö".encode()),
    ("", "Ganzkörper", b"Ganzk\xf6rper"),
    ("hex", "Ganzkörper", b"Ganzk\xf6rper"),
]
each_text = pytest.mark.parametrize(("charset", "words", "data"), TEXTS, ids=[t[0] for t in TEXTS])


def file_in(charset, vr="LO", **values):
    given = {name: (vr, value) for name, value in values.items()}
    return file_with({"SpecificCharacterSet": ("CS", charset.encode())} | given)


@each_text
def test_text_is_read_and_keeps_its_bytes_after_the_label(charset, words, data):
    source = file_in(charset, SeriesDescription=data, StudyDescription=data)
    assert texts(read_bytes(source).dataset, "SeriesDescription") == [words]
    thinned, denoised = results(source, denoise="hanning")
    assert stored(thinned, "SeriesDescription") == b"SIM 50% " + data
    assert stored(denoised, "SeriesDescription") == b"SIM 50% DN " + data
    assert stored(denoised, "StudyDescription") == b"SIM " + data


@each_text
def test_text_that_is_cut_to_fit_can_still_be_read(charset, words, data):
    (made,) = result_files(file_in(charset, SeriesDescription=data + b" " + b"x" * 64 + data))
    description = text(read_bytes(made).dataset, "SeriesDescription")
    assert description.startswith(f"SIM 50% {words[:4]}")
    assert description.endswith(f"x{words}")
    result = dcmread(BytesIO(made))
    assert len(stored(result, "SeriesDescription")) <= 64
    if not any(unknown in charset for unknown in ("IR 203", "IR 58", "hex")):
        assert result.SeriesDescription == description or charset == "ISO 2022 IR 87"


def test_text_is_not_cut_where_it_fits_in_its_own_character_set():
    data = "Сцинтиграфия костей скелета в режиме всего тела".encode("iso8859_5")
    result = halved(file_in("ISO_IR 144", SeriesDescription=data))
    assert stored(result, "SeriesDescription") == b"SIM 50% " + data


def test_bytes_that_the_character_set_does_not_define_are_kept():
    result = halved(file_in("ISO_IR 192", SeriesDescription=b"Ganzk\xf6rper"))
    assert stored(result, "SeriesDescription") == b"SIM 50% Ganzk\xf6rper"


CHINESE_NAME = b"Zhang^XiaoDong=\x1b$)A\xd5\xc5^\x1b$)A\xd0\xa1\xb6\xab="


@pytest.mark.parametrize(
    ("charset", "data", "name"),
    [
        ("\\ISO 2022 IR 58", CHINESE_NAME, "Zhang^XiaoDong=张^小东="),
        ("\\ISO 2022 IR 149", b"Hong=\x1b$)C\xc8\xab^\xb1\xe6\xb5\xbf", "Hong=홍^길동"),
        ("\\ISO 2022 IR 87", b"Y=" + kanji("やまだ") + b"^" + kanji("たろう"), "Y=やまだ^たろう"),
        ("ISO 2022 IR 100\\ISO 2022 IR 144", b"\x1b-L\xb8\xd2^J\xf6rg", "Ив^Jörg"),
        ("ISO_IR 203", b"\xa6imek^Chlo\xe9", "Šimek^Chloé"),
    ],
)
def test_a_persons_name_is_read(charset, data, name):
    assert text(read_bytes(file_in(charset, "PN", PatientName=data)).dataset, "PatientName") == name


@pytest.mark.parametrize(
    ("charset", "name", "uid"),
    [
        ("\\ISO 2022 IR 58", CHINESE_NAME, "2.25.122426450927521633252653870818231203740"),
        ("ISO_IR 203", b"\xa6imek", "2.25.122426450924930900774551570554500657737"),
        ("", b"J\xf6rg", "2.25.122426450927879458858287404275334138147"),
    ],
)
def test_uids_stay_as_they_were_released_whatever_the_name(charset, name, uid):
    assert halved(file_in(charset, "PN", PatientName=name)).SOPInstanceUID == uid


@pytest.mark.parametrize("open_ended", [False, True])
def test_an_item_has_its_parents_character_set(open_ended):
    source = scan(
        SpecificCharacterSet="ISO_IR 100", ProcedureCodeSequence=[item(CodeMeaning="C½ur")]
    )
    source["ProcedureCodeSequence"].is_undefined_length = open_ended
    dataset = read_bytes(as_bytes(source).replace(b"ISO_IR 100", b"ISO_IR 203")).dataset
    assert text(items(dataset, "ProcedureCodeSequence")[0], "CodeMeaning") == "Cœur"


@pytest.mark.parametrize(
    ("charset", "data"), [("ISO_IR 13", b"\xce\xc8 WB"), ("ISO_IR 203", b"C\xbdur")]
)
def test_text_that_pydicom_has_already_parsed_is_kept(charset, data):
    source = file_in(charset, SeriesDescription=data, ProtocolName=data)
    dataset = dcmread(BytesIO(source))
    str(dataset)
    result = scintra.reduce(dataset, 0.5)
    assert stored(result, "SeriesDescription") == b"SIM 50% " + data
    assert stored(result, "ProtocolName") == data

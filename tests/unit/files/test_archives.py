"""Folders, zips and tars read alike, and hostile ones are refused by name."""

import gzip
import io
import os
import random
import re
import stat
import struct
import subprocess
import sys
import tarfile
import time
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from keirin import limits
from keirin.data.files.listing import members, zips
from keirin.data.files.listing.sources import holds_files
from keirin.data.files.listing.write_tar import pack_folder
from keirin.data.reading import read_table
from keirin.errors import InputError
from tests.support import pictures
from tests.support.pictures import saved, write_folder, write_tar, write_zip

GOOD = {f"{name}/{i}": f"{name} {i}".encode() for name in "ab" for i in range(5)}
CSV = b"x,y\n1,2\n"


def tar_header(name, **fields):
    header = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(header, key, value)
    return header


def zip_header(name, mode):
    header = zipfile.ZipInfo(name)
    header.external_attr = mode << 16
    return header


def patched(path, offset, form, *values):
    """Change a field of the zip's last directory entry."""
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, content.rfind(b"PK\x01\x02") + offset, *values)
    path.write_bytes(content)
    return path


def extension(kind, content):
    """A tar's header about the header that follows it."""
    return tar_header("x", type=kind, size=len(content)).tobuf() + content + bytes(-len(content) % 512)


def test_every_container_gives_the_same_dataset(prepare, fresh):
    files = pictures.oddities(4)
    folder = write_folder(fresh(), files)
    pack_folder(folder, packed := fresh())
    backwards = list(reversed(files.items()))
    paths = [
        ("folder", folder),
        ("folder", packed),
        ("zip", write_zip(fresh(), backwards, zipfile.ZIP_STORED)),
        ("zip", write_zip(fresh(), {name.replace("/", "\\"): data for name, data in backwards})),
        ("tar", write_tar(fresh(), {f"./{name}": data for name, data in backwards}, format=tarfile.GNU_FORMAT)),
        *(("tar", write_tar(fresh(), files, packing)) for packing in ("gz", "bz2", "xz")),
    ]
    first = prepare(files)
    for form, path in paths:
        other = prepare(path)
        assert holds_files(path)
        assert other.profile.to_json() == first.profile.to_json() | {"format": first.profile.format | {"type": form}}
        assert other.files.encoded.read_bytes() == first.files.encoded.read_bytes()
        assert other.files.test.read_bytes() == first.files.test.read_bytes()


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_in_a_tar_are_read(prepare, fresh, form):
    files = {f"{'é' * 70}/{name}": content for name, content in GOOD.items()}
    prepared = prepare(write_tar(fresh(), files, format=form))
    assert set(prepared.test_labels) < set(files)


def test_a_zip_with_64_bit_fields_and_a_comment_is_read(prepare, fresh, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    with zipfile.ZipFile(path := write_zip(fresh(), GOOD), "a") as archive:
        archive.comment = b"Packed with care."
    assert b"PK\x06\x06" in path.read_bytes()
    assert prepare(path).test == prepare(write_folder(fresh(), GOOD)).test


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_name_that_does_not_state_its_encoding_is_read(prepare, fresh, encoding):
    raw = "bär".encode(encoding)
    path = write_zip(fresh(), {name.replace("b", "#" * len(raw)): data for name, data in GOOD.items()})
    path.write_bytes(path.read_bytes().replace(b"#" * len(raw) + b"/", raw + b"/"))
    assert list(prepare(path).profile.classes) == ["a", "bär"]


def test_a_zip_name_in_another_code_page_is_taken_from_its_unicode_field(prepare):
    def header(name):
        info, spelled = zipfile.ZipInfo(name), name.replace("b", "猫").encode()
        info.extra = struct.pack("<HHBI", 0x7075, 5 + len(spelled), 1, zlib.crc32(name.encode())) + spelled
        return info

    assert list(prepare([(header(name), data) for name, data in GOOD.items()]).profile.classes) == ["a", "猫"]


def test_a_zip_name_that_is_wrongly_flagged_as_utf_8_is_spelled_out(prepare, fresh):
    path = write_zip(fresh(), {name.replace("b", "bär"): data for name, data in GOOD.items()})
    path.write_bytes(path.read_bytes().replace("bär/".encode(), b"b\xe4\xe4r/"))
    assert prepare(path).profile.classes == {"a": 5, "b%E4%E4r": 5}


def test_a_table_in_a_zip_is_named_as_a_file_in_one_is(fresh):
    (path := fresh()).write_bytes(zip_bytes({"b##r.csv": CSV}).replace(b"b##r", "bär".encode()))
    assert read_table(path).format["member"] == "bär.csv"


def test_threads_that_read_one_zip_each_get_their_own_members(fresh):
    files = {zipfile.ZipInfo(str(i)): random.Random(i).randbytes(i) for i in range(2000)}
    for header in files:
        header.extra = struct.pack("<HHBI", 0x5455, 5, 1, 0)  # a time, which zipfile seeks past
    archive = zips.opened(members.Region.of(write_zip(fresh(), files)).open_shared(), "", members.Allowance(0))
    with ThreadPoolExecutor(8) as pool:
        read = pool.map(lambda entry: b"".join(zips.blocks(archive, entry)), archive.infolist())
        assert list(read) == list(files.values())


def test_a_tar_with_a_volume_label_or_long_attributes_is_read(prepare, fresh):
    noted = tar_header("a/0", pax_headers={"SCHILY.xattr.note": "1 a=" * 200_000})
    files = [(tar_header("Tape 1", type=b"V"), b""), (noted, GOOD["a/0"]), *list(GOOD.items())[1:]]
    assert prepare(write_tar(fresh(), files)).test_labels == prepare(GOOD).test_labels


def test_an_empty_folder_is_refused_alike_when_it_is_packed(prepare, fresh):
    pack_folder(folder := write_folder(fresh(), {}), packed := fresh())
    with pytest.raises(InputError) as refusal:
        prepare(folder)
    with pytest.raises(InputError, match=re.escape(str(refusal.value))):
        prepare(packed)


def test_a_name_on_disk_that_is_not_utf_8_is_spelled_out(prepare, fresh):
    folder = write_folder(fresh(), {name.replace("b", os.fsdecode(b"b\xe4r")): data for name, data in GOOD.items()})
    pack_folder(folder, packed := fresh())
    assert prepare(folder).profile.classes == prepare(packed).profile.classes == {"a": 5, "b%E4r": 5}


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_of_a_repeated_name_the_last_counts(prepare, fresh, write):
    prepared = prepare(write(fresh(), [*GOOD.items(), ("a/0", b"newer")]))
    everything = prepared.train + prepared.validation + prepared.test
    assert b"newer" in everything and b"a 0" not in everything
    assert prepared.skipped == {"a/0": "is replaced by a later member of the same name"}


@pytest.mark.parametrize("write", [write_zip, write_tar])
@pytest.mark.parametrize("name", ["../x", "a/../../x", "/tmp/x", "C:\\x", "c:/x", "..\\x", "\\\\host\\x"])
def test_a_path_that_leaves_the_archive_refuses_it(prepare, fresh, write, name):
    with pytest.raises(InputError, match=r'data: ".*x" is a path that leads outside'):
        prepare(write(fresh(), GOOD | {name: b"x"}))


@pytest.mark.parametrize(
    ("header", "problem"),
    [
        (tar_header("a/odd", type=tarfile.SYMTYPE, linkname="0"), "is a link"),
        (tar_header("a/odd", type=tarfile.LNKTYPE, linkname="a/0"), "is a link"),
        (tar_header("a/odd", type=tarfile.CHRTYPE), "is a device"),
        (tar_header("a/odd", type=tarfile.FIFOTYPE), "is a device"),
        (tar_header("a/odd", type=tarfile.GNUTYPE_SPARSE), "is a sparse file"),
        (tar_header("x", pax_headers={"GNU.sparse.major": "1", "GNU.sparse.name": "a/odd"}), "is a sparse file"),
        (zip_header("a/odd", stat.S_IFLNK | 0o777), "is a link"),
        (zip_header("a/odd", stat.S_IFBLK), "is a device"),
    ],
)
def test_a_member_that_is_no_plain_file_refuses_the_archive(prepare, fresh, header, problem):
    write = write_tar if isinstance(header, tarfile.TarInfo) else write_zip
    with pytest.raises(InputError, match=f'"a/odd" {problem}'):
        prepare(write(fresh(), [*GOOD.items(), (header, b"")]))


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda path: path.symlink_to("0"), "is a link"),
        (lambda path: path.symlink_to(".."), "is a link"),
        (lambda path: path.hardlink_to(path.with_name("0")), "is a link"),
        (os.mkfifo, "is a device, pipe or socket"),
    ],
)
def test_a_folder_with_a_link_or_a_pipe_is_neither_read_nor_packed(prepare, fresh, make, problem):
    make((folder := write_folder(fresh(), GOOD)) / "a/odd")
    with pytest.raises(InputError, match=f'"a/odd" {problem}'):
        prepare(folder)
    with pytest.raises(InputError, match=f'"a/odd" {problem}'):
        pack_folder(folder, fresh())


def test_a_file_whose_other_name_lies_elsewhere_is_a_plain_file(prepare, fresh):
    fresh().hardlink_to((folder := write_folder(fresh(), GOOD)) / "a/0")
    assert prepare(folder).profile.rows == 10


@pytest.mark.parametrize(
    ("field", "problem"),
    [
        ((8, "<H", 1), '"b/4" has a password'),
        ((10, "<H", 9), '"b/4" is packed by a method other than deflate'),
        ((24, "<I", 2**31), '"b/4" unpacks to 2,048 MiB, more than 200 times'),
        ((42, "<I", 0), '"b/4" shares its bytes with another member'),
        ((42, "<I", 2**31), "damaged or truncated zip"),
    ],
)
def test_a_zip_is_refused_by_its_directory_alone(prepare, fresh, field, problem):
    with pytest.raises(InputError, match=problem):
        prepare(patched(write_zip(fresh(), GOOD), *field))


@pytest.mark.parametrize("field", [(24, "<I", 100), (24, "<I", 2**23), (16, "<I", 0)])
def test_a_member_that_is_not_as_declared_is_skipped(prepare, fresh, field):
    path = patched(write_zip(fresh(), GOOD | {"b/odd": bytes(2**22)}), *field)
    assert prepare(path).skipped == {"b/odd": "is damaged inside the zip"}


def test_a_compressed_tar_is_refused_by_a_header_before_its_content_is_unpacked(prepare, fresh):
    (path := fresh()).write_bytes(gzip.compress(tar_header("a/zeros", size=2**40).tobuf()))
    with pytest.raises(InputError, match=r'"a/zeros" unpacks to 1,048,576 MiB'):
        prepare(path)


@pytest.mark.parametrize("write", [write_zip, lambda path, files: write_tar(path, files, "bz2")])
def test_many_small_bombs_add_up_even_in_several_archives(prepare, fresh, loose, monkeypatch, write):
    monkeypatch.setattr(members, "ALWAYS_UNPACKED", 3 * 2**20)
    monkeypatch.setattr(members, "TIGHTEST_ARCHIVE", 10)
    one = write(fresh(), {"a/0": bytes(2**20), "b/0": bytes(2**20)}).read_bytes()
    with pytest.raises(InputError, match=r'second.zip: "b/0" takes the unpacked size past 3 MiB'):
        prepare(loose({"first.zip": one, "second.zip": one}))


@pytest.mark.parametrize("write", [write_zip, write_tar, write_folder])
def test_too_many_entries_are_refused(prepare, fresh, monkeypatch, write):
    monkeypatch.setattr(members, "MOST_ENTRIES", 9)
    with pytest.raises(InputError, match="too many files and folders: the limit is 9"):
        prepare(path := write(fresh(), GOOD))
    assert holds_files(path)


@pytest.mark.parametrize(
    ("limit", "n_files", "n_letters"), [("MOST_ENTRIES", 30_000, 200), ("MOST_NAME_BYTES", 100, 60_000)]
)
def test_a_zip_is_refused_before_its_directory_is_held_whatever_number_it_states(
    prepare, fresh, monkeypatch, limit, n_files, n_letters
):
    content = bytearray(zip_bytes({f"{i:0{n_letters}}": b"" for i in range(n_files)}))
    struct.pack_into("<HH", content, len(content) - 14, 1, 1)
    (path := fresh()).write_bytes(content)
    monkeypatch.setattr(members, limit, 20_000)
    tracemalloc.start()
    try:
        for read in (prepare, read_table):
            with pytest.raises(InputError, match="too many files and folders"):
                read(path)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "headers",
    [
        tar_header("x", type=tarfile.XHDTYPE, size=2**32).tobuf(),
        extension(tarfile.GNUTYPE_LONGNAME, b"x" * 2**21),
        extension(tarfile.GNUTYPE_LONGNAME, b"x") * 9,
        extension(tarfile.XHDTYPE, b"1000011 a=" + b"1" * 10**6 + b"\n"),
        extension(tarfile.XHDTYPE, b"2 " * 20_000 + b"=\n"),
        extension(tarfile.XHDTYPE, b"14 size=-1024\n"),
        extension(tarfile.XHDTYPE, b"22 GNU.sparse.major=1\n22 GNU.sparse.minor=0\n")
        + tar_header("x").tobuf()
        + bytes(512),
        tar_header("x", type=tarfile.XHDTYPE, size=-1024).tobuf(tarfile.GNU_FORMAT),
    ],
    ids=["huge", "long name", "chained", "digits", "overlapping", "negative size", "no sparse map", "negative length"],
)
def test_a_tar_whose_extended_headers_are_unsound_is_refused_at_once(prepare, fresh, headers):
    content = write_tar(path := fresh(), GOOD).read_bytes()
    path.write_bytes(gzip.compress(content[:1024] + headers + content[1024:]))
    started = time.process_time()
    with pytest.raises(InputError, match="damaged or truncated tar"):
        prepare(path)
    assert time.process_time() - started < 1


def test_a_zip_that_is_cut_short_is_not_taken_for_a_zip_inside_it(prepare, fresh):
    content = write_zip(path := fresh(), {"inner.zip": zip_bytes(GOOD)}, zipfile.ZIP_STORED).read_bytes()
    path.write_bytes(content[:-30])
    with pytest.raises(InputError, match="damaged or truncated zip"):
        prepare(path)


def test_a_compressed_tar_is_refused_as_soon_as_it_inflates_too_fast(prepare, fresh, monkeypatch):
    monkeypatch.setattr(members, "ALWAYS_UNPACKED", 2**20)
    monkeypatch.setattr(members, "TIGHTEST_ARCHIVE", 10)
    files = {"a/zeros": bytes(2**22), "b/ballast": random.Random(0).randbytes(2**20)}
    with pytest.raises(InputError, match='"a/zeros" unpacks to more than 10 times its packed size'):
        prepare(write_tar(fresh(), files, "gz"))


def test_masks_that_pack_hundreds_of_times_over_are_no_bomb(prepare, fresh, monkeypatch):
    def mask(side):
        image = Image.new("RGB", (512, 512))
        image.paste("white", (0, 0, side, side))
        return saved(image, "BMP")

    monkeypatch.setattr(members, "ALWAYS_UNPACKED", 0)
    path = write_zip(fresh(), {f"{'ab'[side % 2]}/{side}.bmp": mask(side) for side in range(20, 110, 11)})
    assert path.stat().st_size < 9 * 512 * 512 * 3 / 400
    assert prepare(path, image_size=[64, 64]).profile.rows == 9


@pytest.mark.parametrize("packing", ["", "gz", "xz"])
def test_a_tar_that_is_cut_short_or_damaged_is_not_read_in_part(prepare, fresh, packing):
    content = write_tar(path := fresh(), pictures.images(4), packing).read_bytes()
    middle = len(content) // 2 if packing else content.rfind(b"spot/0001")
    for damaged in (content[:middle], content[:middle] + b"\xff" * 40 + content[middle + 40 :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged or truncated tar|single file"):
            prepare(path)


@settings(max_examples=120)
@given(st.sampled_from([write_zip, write_tar]), st.floats(0, 1), st.binary(min_size=1, max_size=6))
def test_a_corrupted_archive_is_read_or_refused_and_never_crashes(prepare, fresh, write, place, noise):
    with write(path := fresh(), {f"é/{name}": content for name, content in GOOD.items()}).open("r+b") as file:
        file.seek(int(place * path.stat().st_size))
        file.write(noise)
    holds_files(path)
    try:
        assert prepare(path).profile.rows <= 10
    except InputError as error:
        assert str(error).isprintable()


def test_a_folder_packs_to_the_same_bytes_whenever_and_however_it_was_written(fresh):
    first, second = write_folder(fresh(), GOOD), write_folder(fresh(), dict(reversed(GOOD.items())))
    os.utime(second / "a/0", (0, 0))
    (second / "a/1").chmod(0o700)
    pack_folder(first, one := fresh())
    pack_folder(second, other := fresh())
    assert one.read_bytes() == other.read_bytes()
    with tarfile.open(one) as archive:
        assert {member.name: archive.extractfile(member).read() for member in archive} == GOOD


def test_a_folder_too_large_to_upload_is_refused_before_anything_is_copied(fresh):
    folder, target = write_folder(fresh(), GOOD), fresh()
    os.truncate(folder / "b/0", limits.UPLOAD_BYTES)
    with pytest.raises(InputError, match="more than 4,096 MiB, the limit for an upload"):
        pack_folder(folder, target)
    assert not target.exists()


def zip_bytes(files):
    return write_zip(io.BytesIO(), files).getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CSV, False),
        (b"", False),
        (gzip.compress(CSV * 200), False),
        (b"\x1f\x8b damaged", False),
        (saved(pictures.picture()), False),
        (zip_bytes({}), False),
        (zip_bytes(GOOD)[:-30], False),
        (zip_bytes({"set/a.csv": CSV, "README.md": b"", "docs/paper.pdf": b"", "__MACOSX/set/._a.csv": b""}), False),
        (zip_bytes({"set/table": CSV}), False),
        (zip_bytes({f"set/{i}.csv": CSV for i in range(9)}), False),
        (zip_bytes({"train/data.csv": CSV, "test/data.csv": CSV}), False),
        (zip_bytes({"adult.data": CSV, "adult.test": CSV, "Index": b""}), False),
        (zip_bytes({"[Content_Types].xml": b"", "xl/workbook.xml": b"", "xl/media/image1.png": b""}), False),
        (zip_bytes(GOOD), True),
        (zip_bytes({f"{name}.txt": data for name, data in GOOD.items()}), True),
        (zip_bytes({f"{name}.pdf": data for name, data in GOOD.items()}), True),
        (zip_bytes({"one.JPG": b""}), True),
        (zip_bytes({"first": b"", "second": b""}), True),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_tables_are_left_to_the_table_reader(fresh, content, expected):
    (path := fresh()).write_bytes(content)
    assert holds_files(path) is expected


@pytest.mark.parametrize("write", [write_folder, write_tar])
def test_a_folder_or_tar_with_one_table_says_to_give_the_table(prepare, fresh, write):
    with pytest.raises(InputError, match=r'holds the table "set/sales.csv".*Give the table'):
        prepare(write(fresh(), {"set/sales.csv": CSV, "README": b""}))


@pytest.mark.parametrize("form", ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "AVIF"])
def test_the_table_reader_says_how_to_train_on_images(fresh, form):
    (path := fresh()).write_bytes(saved(pictures.picture(), form))
    with pytest.raises(InputError, match=r"cat is an image, not a table.*a folder for each class"):
        read_table(path, source="cat")


def test_packing_needs_no_library_and_reading_needs_no_table_parser():
    script = """if True:
        import sys, keirin.data.files.listing.write_tar, keirin.data.files.listing.sources
        assert not {"numpy", "PIL"} & set(sys.modules)
        import keirin.data.files.batches, keirin.data.files.prepared
        assert not {"pyarrow", "torch"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)

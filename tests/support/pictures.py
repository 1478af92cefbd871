"""Small made-up sets of images and of other files. Each set is a dict of path to content, to be written any way."""

import gzip
import io
import json
import tarfile
import unicodedata
import warnings
import zipfile

import numpy as np
from PIL import ExifTags, Image

CLASSES = ("across", "down", "spot")


def picture(name="across", seed=0, size=(16, 16)):
    """Noisy stripes across, stripes down or a spot, in RGB. Flips keep its class, and a quarter turn does not."""
    random = np.random.RandomState([seed, *name.encode()])
    y, x = np.meshgrid(*((np.arange(side) + 0.5) / side for side in size[::-1]), indexing="ij")
    wave, phase = random.uniform(2, 3) * 2 * np.pi, random.uniform(0, 2 * np.pi)
    spot = 2 * np.exp(-((x - random.uniform(0.4, 0.6)) ** 2 + (y - random.uniform(0.4, 0.6)) ** 2) / 0.06) - 1
    pattern = {"across": np.sin(wave * y + phase), "down": np.sin(wave * x + phase)}.get(name, spot)
    levels = random.uniform(100, 155, 3) + 80 * pattern[..., None] + random.normal(0, 6, (*pattern.shape, 3))
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def saved(image, form="PNG", **options):
    content = io.BytesIO()
    image.save(content, form, **({"quality": 92} if form == "JPEG" else {}) | options)
    return content.getvalue()


def saved_on_its_side(image, form="JPEG"):
    """As a camera held upright stores it: turned, with an EXIF tag that says to turn it back."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), form, exif=exif)


def pixel_bomb(side=20_000):
    """A PNG of a few bytes whose header claims `side` squared pixels."""
    content = bytearray(saved(Image.new("1", (1, 1))))
    content[16:24] = side.to_bytes(4) * 2
    content[29:33] = zipfile.crc32(content[12:29]).to_bytes(4)
    return bytes(content)


def images(n_each=20, classes=CLASSES, *, under="", size=(16, 16), start=0, form="PNG"):
    """`under` is a prefix such as "train/". Sets with another `start` share no image."""
    return {
        f"{under}{name}/{seed:04}.{form.lower()}": saved(picture(name, seed, size), form)
        for name in classes
        for seed in range(start, start + n_each)
    }


def kinds_of_files(n_each=20, *, start=0):
    """Five classes of real formats, with no extensions."""

    def words(seed):
        random = np.random.RandomState(seed)
        return " ".join(random.choice(["lap", "bike", "pace", "track", "rider", "bell"], random.randint(20, 200)))

    makers = {
        "gzip": lambda seed: gzip.compress(words(seed).encode(), mtime=0),
        "jpeg": lambda seed: saved(picture("spot", seed), "JPEG"),
        "json": lambda seed: json.dumps({"id": seed, "words": words(seed).split()}, indent=1).encode(),
        "png": lambda seed: saved(picture("spot", seed)),
        "text": lambda seed: words(seed).encode(),
    }
    return {f"{name}/{seed:04}": make(seed) for name, make in makers.items() for seed in range(start, start + n_each)}


ODD_DAMAGED = tuple(
    f"My set/Training/across/{name}" for name in ("bomb.png", "cut.jpg", "empty.png", "page.jpg", "phone.heic")
)
ODD_LITTER = (
    "My set/README.txt",
    "My set/Training/down/0000.xml",
    "My set/docs/notes.md",
    "My set/.DS_Store",
    "My set/Training/down/Thumbs.db",
    "My set/Training/down/desktop.ini",
    "__MACOSX/My set/Training/across/._0000.png",
)
ODD_TWINS = ["My set/Training/down/0001.png", "My set/test/down/again.bmp"]
ODD_CLASSES = ("across", "down", "tüpfel")


def oddities(n_each=20):
    """Every oddity that still trains. It skips ODD_DAMAGED, then ODD_LITTER, and finds ODD_TWINS in two parts."""
    train, test = "My set/Training/", "My set/test/"
    files = images(n_each, ODD_CLASSES, under=train, size=(24, 24))
    files |= images(max(2, n_each // 4), ODD_CLASSES, under=test, size=(24, 24), start=1000)
    files = {unicodedata.normalize("NFD", name) if test in name else name: data for name, data in files.items()}
    for name in ODD_CLASSES:
        drawn = (picture(name, seed, (24, 24)) for seed in range(2000, 3000))
        odd = {
            "large.JPG": saved(picture(name, 3000, (120, 90)), "JPEG"),
            "small.bmp": saved(picture(name, 3001, (12, 14)), "BMP"),
            "really a png.jpg": saved(next(drawn)),
            "no extension": saved(next(drawn), "WEBP"),
            "grey.png": saved(next(drawn).convert("L")),
            "16-bit.png": saved(Image.fromarray(np.asarray(next(drawn).convert("L")).astype(np.uint16) * 257)),
            "palette.gif": saved(next(drawn), "GIF"),
            "alpha.png": saved(next(drawn).convert("RGBA")),
            "cmyk.jpeg": saved(next(drawn).convert("CMYK"), "JPEG"),
            "turned.jpg": saved_on_its_side(next(drawn)),
            "deeper/写真 é.tif": saved(next(drawn), "TIFF"),
        }
        files |= {f"{train}{name}/{path}": content for path, content in odd.items()}
    whole = saved(picture(size=(64, 64)), "JPEG")
    damaged = [pixel_bomb(), whole[:-300], b"", b"<html>Not found</html>", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"]
    files |= dict(zip(ODD_DAMAGED, damaged, strict=True)) | dict.fromkeys(ODD_LITTER, b"Nothing to see.")
    return files | {ODD_TWINS[1]: saved(picture("down", 1, (24, 24)), "BMP")}


def write_folder(path, files):
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    """`files` may also be pairs, whose names may repeat or be ZipInfo."""
    with zipfile.ZipFile(path, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, content)
    return path


def write_tar(path, files, packing="", **options):
    """`packing` is "", "gz", "bz2" or "xz". `files` may also be pairs, whose names may repeat or be TarInfo."""
    with tarfile.open(path, f"w:{packing}", **options) as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            header = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return path


def image_zip(folder, name="pictures.zip", **options):
    return write_zip(folder / name, images(**options))


def image_folder(folder, name="pictures", **options):
    return write_folder(folder / name, images(**options))


def kinds_folder(folder, name="kinds", **options):
    return write_folder(folder / name, kinds_of_files(**options))


def odd_zip(folder, name="odd.zip", **options):
    return write_zip(folder / name, oddities(**options))


def small_net(name="net", family="convnet", **training):
    """It learns `images` within a second."""
    settings = {"epochs": 3, "steps_per_epoch": 15, "batch_size": 16, "lr": 0.01, **training}
    return {"name": name, "family": family, "params": {"widths": [8, 16]}, "training": settings}

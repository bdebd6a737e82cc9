"""Transfer syntaxes, by what they do to pixels."""

from pydicom import uid

IMPLICIT = uid.ImplicitVRLittleEndian
EXPLICIT = uid.ExplicitVRLittleEndian
BIG_ENDIAN = uid.ExplicitVRBigEndian
DEFLATED = uid.DeflatedExplicitVRLittleEndian
ENCAPSULATED_RAW = uid.UID("1.2.840.10008.1.2.1.98")

NATIVE = (EXPLICIT, DEFLATED, IMPLICIT, BIG_ENDIAN)
LOSSLESS = (
    *NATIVE,
    ENCAPSULATED_RAW,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
)
# Objects in these can be stored and passed on, but not thinned.
LOSSY = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
    *uid.MPEGTransferSyntaxes,
)
JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
# The names that the config uses.
BY_NAME: dict[str, str] = {
    "explicit": EXPLICIT,
    "implicit": IMPLICIT,
    "deflated": DEFLATED,
    "rle": uid.RLELossless,
    "jpeg-lossless": uid.JPEGLosslessSV1,
    "jpeg-ls": uid.JPEGLSLossless,
    "jpeg-2000": uid.JPEG2000Lossless,
}
WRITABLE = tuple(syntax for syntax in BY_NAME.values() if syntax != uid.JPEGLosslessSV1)

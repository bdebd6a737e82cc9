"""Scintra's copy of PS3.15 table E.1-1, against an independent one of the same edition."""

from dicomanonymizer.dicom_anonymization_databases import dicomfields_2026c as other

from scintra.dicom.deidentify.profile_actions import basic_profile


def test_every_attribute_has_the_action_that_dicom_anonymizer_lists():
    lists = {
        "X": other.X_TAGS,
        "Z": other.Z_TAGS,
        "D": other.D_TAGS,
        "U": other.U_TAGS,
        "X/Z": other.X_Z_TAGS,
        "X/D": other.X_D_TAGS,
        "Z/D": other.Z_D_TAGS,
        "X/Z/D": other.X_Z_D_TAGS,
        "X/Z/U*": other.X_Z_U_STAR_TAGS,
    }
    expected = {tag[0] << 16 | tag[1]: action for action, tags in lists.items() for tag in tags}
    assert len(expected) == len(other.ALL_TAGS)
    assert basic_profile() == expected

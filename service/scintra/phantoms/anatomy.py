"""A stylised adult, organ by organ. The top of the head is at z = 0."""

from functools import cache

import numpy as np

from scintra.phantoms.shapes import Shapes, ellipsoid, join, shell, tube

HEART_CENTRE = (35.0, -25.0, 440.0)
KIDNEY_CENTRE = (65.0, 45.0, 640.0)
_HEART_AXIS = np.array([0.62, -0.55, 0.56])  # from base to apex


@cache
def soft_tissue() -> Shapes:
    limbs = (
        tube([(195, 0, 320), (225, 5, 600)], 40)
        + tube([(225, 5, 600), (240, -10, 850)], 31)
        + tube([(88, 0, 900), (85, 0, 1120)], 70)
        + tube([(85, 0, 1120), (80, 0, 1300)], 54)
        + tube([(80, 0, 1300), (75, 10, 1650)], 42)
        + ellipsoid((245, -10, 915), (36, 16, 75))
    )
    trunk = tube([(0, 0, 335), (0, 0, 830)], 105).transformed(np.diag([1.6, 1, 1]))
    head = ellipsoid((0, 0, 112), (78, 96, 112), 0.6) + tube([(0, 15, 200), (0, 15, 270)], 50, 0.7)
    return join(head, trunk, limbs.on_both_sides())


@cache
def skeleton() -> Shapes:
    spine = [
        ellipsoid((0, 55 - 12 * np.sin(n / 4), z), (13 + 0.5 * n, 11 + 0.3 * n, 6 + n / 4), 1.7)
        for n, z in enumerate(205 + 15 * np.arange(24) + 0.42 * np.arange(24) ** 2)
    ]
    midline = [
        shell((0, 0, 92), (72, 90, 84), 6, 1.1),
        ellipsoid((0, -70, 150), (20, 16, 22), 0.9),
        tube([(-48, 0, 165), (-32, -55, 205), (0, -75, 212), (32, -55, 205), (48, 0, 165)], 8),
        tube([(0, -80, 325), (0, -98, 490)], 13),
        ellipsoid((0, 65, 820), (38, 16, 55), 0.9),
    ]
    side = [
        *(_rib(number) for number in range(12)),
        tube([(15, -72, 318), (90, -45, 305), (165, 0, 298)], 8),
        ellipsoid((112, 78, 385), (42, 5, 70), 0.8),
        ellipsoid((182, 0, 322), (24, 24, 24), 1.0),
        tube([(188, 0, 335), (225, 5, 600)], 11, 0.7),
        ellipsoid((225, 5, 605), (20, 15, 18), 0.8),
        tube([(216, 5, 615), (230, -10, 850)], 6, 0.8),
        tube([(234, 5, 615), (250, -10, 850)], 6, 0.8),
        ellipsoid((241, -10, 865), (22, 11, 16), 0.9),
        *(tube([(241, -10, 880), (245 + x, -10, 975)], 4, 0.8) for x in (-24, -8, 8, 24)),
        ellipsoid((42, 62, 805), (14, 18, 32), 1.7),
        ellipsoid((92, 25, 795), (44, 8, 52), 1.0, (-0.4, 0, 1)),
        tube([(45, 60, 765), (95, 35, 745), (132, -20, 775)], 10),
        tube([(70, 25, 830), (88, 0, 875), (58, 20, 935), (10, -50, 905), (78, -15, 875)], 10),
        ellipsoid((92, 0, 882), (24, 24, 24), 0.9),
        tube([(92, 0, 882), (132, 5, 915), (82, 0, 1270)], 14, 0.65),
        ellipsoid((80, 0, 1280), (36, 27, 24), 0.65),
        ellipsoid((80, 0, 1322), (34, 25, 17), 0.65),
        tube([(77, 0, 1335), (72, 10, 1650)], 12, 0.65),
        tube([(105, 10, 1340), (98, 15, 1655)], 5, 0.7),
        ellipsoid((78, 10, 1668), (26, 28, 22), 0.7),
        ellipsoid((88, -45, 1712), (28, 60, 24), 0.35),
    ]
    return join(*spine, *midline, join(*side).on_both_sides())


def _rib(number: int) -> Shapes:
    relative_width = (0.45, 0.62, 0.76, 0.86, 0.93, 0.97, 1, 1, 0.99, 0.96, 0.92, 0.86)[number]
    angles = np.linspace(0.15, 2.6 if number < 7 else 4.4 - 0.28 * number, 7)
    x, y = 145 * relative_width * np.sin(angles), 88 * np.sqrt(relative_width) * np.cos(angles) - 5
    return tube(np.stack([x, y, 305 + 25 * number + 20 * angles], axis=1), 6.5, 1.3)


def kidney_cortex() -> Shapes:
    return shell(KIDNEY_CENTRE, (31, 24, 56), 15, axis=(0.25, 0, 1)).on_both_sides()


def kidney_drainage() -> Shapes:
    ureter = tube([(48, 35, 655), (36, 15, 760), (45, 0, 830), (15, -25, 865)], 3.5, 0.7)
    return (ellipsoid((54, 42, 645), (13, 11, 22)) + ureter).on_both_sides()


def bladder() -> Shapes:
    return ellipsoid((0, -35, 872), (36, 32, 28))


def liver() -> Shapes:
    right = ellipsoid((-72, -5, 550), (68, 72, 72))
    return right + ellipsoid((5, -45, 525), (26, 30, 62), 0.8, (1, 0, -0.2))


def spleen() -> Shapes:
    return ellipsoid((105, 40, 540), (24, 38, 52), axis=(0.4, 0, 1))


def bowel() -> Shapes:
    loops = [(-90, -20, 760), (-95, -30, 660), (0, -60, 675), (95, -20, 620), (105, 0, 770)]
    return tube(loops, 16) + ellipsoid((-55, -60, 600), (15, 15, 26), 3)


def great_vessels() -> Shapes:
    aorta = tube([(5, -25, 410), (0, -15, 345), (22, 30, 350), (15, 30, 560), (0, 15, 770)], 12)
    return aorta + tube([(0, 15, 770), (55, 0, 870), (75, -15, 1000)], 6).on_both_sides()


def left_ventricle(volume: float) -> Shapes:
    """The blood in the left ventricle. `volume` is a fraction of the end-diastolic volume."""
    return ellipsoid(HEART_CENTRE, np.array([27, 27, 42]) * np.cbrt(volume), axis=_HEART_AXIS)


def other_chambers(volume: float) -> Shapes:
    right = ellipsoid((-8, -62, 452), np.array([22, 27, 40]) * np.cbrt(volume), axis=_HEART_AXIS)
    return right + ellipsoid((-18, -5, 375), np.array([34, 24, 22]) * np.cbrt(1.6 - 0.6 * volume))


def myocardium(volume: float) -> Shapes:
    """A cup of constant mass round the left ventricle, open at the base."""
    outer = np.array([27, 27, 42]) * np.cbrt(volume + 1.3)
    base = np.array(HEART_CENTRE) - _HEART_AXIS * 46 * np.cbrt(volume + 0.5)
    opening = ellipsoid(base, (22, 22, 9), -0.9, _HEART_AXIS)
    return ellipsoid(HEART_CENTRE, outer, 1, _HEART_AXIS) + left_ventricle(volume) * -1 + opening


def ventricle_volume(phase: float, ejection_fraction: float) -> float:
    """The relative volume at `phase` of a beat: 1 at the R wave, and lowest at phase 0.375."""
    progress = phase / 0.375 if phase < 0.375 else min(1 + (phase - 0.375) / 0.55, 2)
    return float(1 - ejection_fraction * np.sin(np.pi * progress / 2) ** 2)

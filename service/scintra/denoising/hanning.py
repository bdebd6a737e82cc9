"""A baseline: the nine-point smooth, a Hann window that falls to zero at the Nyquist frequency."""

from scipy.ndimage import convolve1d

from scintra.denoising.clip import Clip, Frames, in_parts

_TAPS = (0.25, 0.5, 0.25)


def denoise(clip: Clip) -> Frames:
    return in_parts(clip, lambda part: convolve1d(convolve1d(part.counts, _TAPS, 1), _TAPS, 2))

"""A baseline: the Hann window that reaches zero at the Nyquist frequency, or nine-point smooth."""

from scipy.ndimage import convolve1d

from scintra.denoising.clip import Clip, Frames, in_parts

_TAPS = (0.25, 0.5, 0.25)


def denoise(clip: Clip) -> Frames:
    return in_parts(clip, lambda part: convolve1d(convolve1d(part.counts, _TAPS, 1), _TAPS, 2))

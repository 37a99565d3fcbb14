import av
from av.video.reformatter import VideoReformatter


def pictures_in(file):
    """The frames, and how many seconds they last. Threads would hang a later test's fork."""
    with av.open(file) as video:
        frames = (VideoReformatter().reformat(x, format="rgb24", threads=1) for x in video.decode())
        return [frame.to_ndarray() for frame in frames], video.duration / 1e6

from .capture import Annotation as Annotation
from .capture import Capture as Capture
from .capture import CaptureWarning as CaptureWarning
from .capture import Segment as Segment
from .figure import plot as plot
from .loading import load as load
from .saving import save as save
from .survey import summarise as summarise

from .curve import Curve as Curve
from .evaluation import evaluate as evaluate
from .figures import plot as plot
from .landing import land as land
from .pairing import gains as gains
from .reading import load as load
from .study import Interrupted as Interrupted
from .study import sweep as sweep

from .coded import Coded as Coded
from .sweepable import Rate as Rate
from .sweepable import Reference as Reference
from .sweepable import Sweepable as Sweepable

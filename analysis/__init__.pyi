from .api.comparing import compare as compare
from .api.comparison import Comparison as Comparison
from .api.comparison import load as load
from .api.selecting import select as select
from .core.agreement import agreement as agreement
from .core.finding import Finding as Finding
from .input.reading import read_table as read_table
from .storage.traces import read_trace as read_trace

from .exporting import Export as Export
from .exporting import export as export
from .serving import Server as Server
from .serving import serve as serve

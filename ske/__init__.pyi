from .config import Vote as Vote
from .data.provenance import to_dicts as to_dicts
from .data.provenance import to_rows as to_rows
from .data.records import Sentence as Sentence
from .data.records import Slot as Slot
from .data.records import SourceLocation as SourceLocation
from .data.records import Triple as Triple
from .errors import SkeError as SkeError
from .formats.predictions import write_sentences as write_sentences
from .formats.reader import read_sentences as read_sentences
from .formats.writer import convert as convert
from .inference.extractor import Extractor as Extractor
from .metrics import Metric as Metric
from .pipeline.blend import blend as blend
from .pipeline.distill import distill as distill
from .pipeline.export import export as export
from .pipeline.label import label as label
from .pipeline.load import load as load
from .pipeline.report import write_report as write_report
from .pipeline.run import run as run
from .pipeline.run import train as train
from .pipeline.student import train_student as train_student
from .pipeline.submit import vote as vote
from .pipeline.tune import tune as tune
from .rules.loader import load_rules as load_rules
from .voting import combine as combine

__version__: str

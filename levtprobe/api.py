"""The public API. `levtprobe` re-exports these names."""

from levtprobe.checkpoint.folder import save_model
from levtprobe.checkpoint.load import load_model
from levtprobe.decode.condition import BestOf, Condition
from levtprobe.decode.decoding import Decoding
from levtprobe.decode.engine import Engine
from levtprobe.decode.policy import BestLength, Policy, Threshold
from levtprobe.decode.rule_inputs import DeleteScores, GapScores, MaskScores, Sentence, TokenScores
from levtprobe.decode.trace import Round, Step, Trace
from levtprobe.decode.translator import Translation, Translator
from levtprobe.errors import InputError
from levtprobe.findings import Findings
from levtprobe.inspection.inspector import Inspector
from levtprobe.inspection.occlusion import Explanation
from levtprobe.inspection.states import State
from levtprobe.memory.retrieve import retrieve, similarity
from levtprobe.metrics.bertscore import BertScore
from levtprobe.metrics.metric import Metric
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.output_files.output_file import OutputFile
from levtprobe.probes.base import BLEU, SCORES, Claim, Column, Combination, Figure, Plot, Probe, Row, Table, option
from levtprobe.probes.common.measures import chosen_metrics
from levtprobe.probes.registry import PROBES
from levtprobe.probing import probe
from levtprobe.results.records import Record
from levtprobe.study.line import Line
from levtprobe.study.system import System
from levtprobe.study.test_set import TestSet
from levtprobe.study.tuning import tune
from levtprobe.train.data import open_dataset
from levtprobe.train.loop import fit_to
from levtprobe.train.loop import train as train_model
from levtprobe.train.objectives import LevenshteinObjective, NextTokenObjective
from levtprobe.train.recipe import PRESETS
from levtprobe.train.trainer import Trainer

__all__ = [
    "BLEU", "PRESETS", "PROBES", "SCORES", "BertScore", "BestLength", "BestOf", "Claim", "Column", "Combination",
    "Condition", "Decoding", "DeleteScores", "Engine", "Explanation", "Figure", "Findings", "GapScores", "InputError",
    "Inspector", "LevenshteinObjective", "Line", "MaskScores", "Metric", "Model", "NextTokenObjective", "OutputFile",
    "Plot", "Policy", "Probe", "Record", "Round", "Row", "Runtime", "Sentence", "State", "Step", "System", "Table",
    "TestSet", "Threshold", "TokenScores", "Trace", "Trainer", "Translation", "Translator", "chosen_metrics", "fit_to",
    "load_model", "open_dataset", "option", "probe", "retrieve", "save_model", "similarity", "train_model", "tune",
]  # fmt: skip

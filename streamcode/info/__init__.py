"""Information measures, feature selection, trees and detection. All results are in bits."""

from streamcode.info.detection.decisions import (
    Detector,
    detect,
    estimate,
    information_from_confusion,
    information_from_records,
    iterate_detection,
    ratio_threshold,
)
from streamcode.info.detection.diagnosis import RankedTest, rank_results, rank_tests
from streamcode.info.detection.thresholds import Threshold, Thresholds, find_thresholds
from streamcode.info.measures import (
    conditional_entropy,
    entropy,
    kl_divergence,
    mutual_information,
    pointwise_information,
    self_information,
    symmetric_divergence,
)
from streamcode.info.prefix_codes import PrefixCode, prefix_code
from streamcode.info.samples import (
    distribution,
    fisher_ratio,
    gain_ratio,
    information_gain,
    sample_divergence,
    sample_entropy,
)
from streamcode.info.selection.explanation import Explanation, explain
from streamcode.info.selection.joint import Selection, select_features
from streamcode.info.selection.lags import lagged
from streamcode.info.selection.ranking import Ranked, rank_features, rank_terms
from streamcode.info.trees.induction import grow_tree
from streamcode.info.trees.tree import Condition, Rule, Tree

__all__ = [
    "Condition",
    "Detector",
    "Explanation",
    "PrefixCode",
    "Ranked",
    "RankedTest",
    "Rule",
    "Selection",
    "Threshold",
    "Thresholds",
    "Tree",
    "conditional_entropy",
    "detect",
    "distribution",
    "entropy",
    "estimate",
    "explain",
    "find_thresholds",
    "fisher_ratio",
    "gain_ratio",
    "grow_tree",
    "information_from_confusion",
    "information_from_records",
    "information_gain",
    "iterate_detection",
    "kl_divergence",
    "lagged",
    "mutual_information",
    "pointwise_information",
    "prefix_code",
    "rank_features",
    "rank_results",
    "rank_terms",
    "rank_tests",
    "ratio_threshold",
    "sample_divergence",
    "sample_entropy",
    "select_features",
    "self_information",
    "symmetric_divergence",
]

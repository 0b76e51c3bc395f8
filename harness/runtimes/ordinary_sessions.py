"""Sessions of ONNX Runtime as a user opens them, in which single optimizations can be turned off.

The gate's own sessions have portable settings. `harness blame` uses these instead, to see what the optimizer does to a
model in the application that ships it.
"""

from collections.abc import Sequence
from pathlib import Path

from harness.core import cores
from harness.runtimes.onnx_runtime import make_quiet_options
from harness.runtimes.protocol import Session

# The names that `disabled_optimizers` takes for the optimizations of the CPU provider. ONNX Runtime has no list of them
# to ask for, and ignores a name that it does not know. Where two cure a fault, the earlier is named, so the
# optimizations that do many things come last.
OPTIMIZATIONS = (
    *("CastElimination", "CastChainElimination", "NoopElimination", "ExpandElimination", "UnsqueezeElimination"),
    *("EliminateIdentity", "EliminateSlice", "EliminateDropout", "PreShapeNodeElimination", "NotWhereFusion"),
    *("DivMulFusion", "FuseReluClip", "Pad_Fusion", "ReshapeFusion", "SliceConcatToSpaceToDepthFusion"),
    *("GatherSliceToSplitFusion", "GatherToSliceFusion", "ConvAddFusion", "ConvMulFusion", "ConvBNFusion"),
    *("ConvActivationFusion", "ConvAddActivationFusion", "GemmSumFusion", "GemmTransposeFusion"),
    *("GemmActivationFusion", "MatMul_BatchNormalization_Fusion", "MatmulTransposeFusion", "MatMulScaleFusion"),
    *("MatMulActivationFusion", "MatMulAddFusion", "MatMulIntegerToFloatFusion", "DynamicQuantizeMatMulFusion"),
    *("MatMulNBitsFusion", "DQMatMulNBitsFusion", "BiasGeluFusion", "FastGeluFusion", "QuickGeluFusion"),
    *("GeluFusionL1", "GeluFusionL2", "SwiGluFusion", "BiasSoftmaxFusion", "BiasDropoutFusion"),
    *("EmbedLayerNormFusion", "BiasSkipLayerNormFusion", "SkipLayerNormFusion", "SimplifiedLayerNormFusion"),
    *("AttentionFusion", "GroupQueryAttentionFusion", "LayerNormFusionL1", "LayerNormFusionL2"),
    *("ClipQuantRewrite", "ReluQuantRewrite", "DoubleQDQPairsRemover", "WeightBiasQuantization", "WhereDummyDq"),
    *("QDQPropagationTransformer", "QDQS8ToU8Transformer", "QDQFinalCleanupTransformer"),
    *("NchwcTransformer", "NhwcTransformer", "TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider"),
    *("QDQSelectorActionTransformer", "ConstantSharing", "CommonSubexpressionElimination", "ConstantFolding"),
)


def load_ordinary_session(path: Path, disabled: Sequence[str] = ()) -> Session:
    """Load an ONNX model on the CPU with the default options, apart from the optimizations that are `disabled`."""
    import onnxruntime as ort

    options = make_quiet_options()
    options.intra_op_num_threads = cores.get_thread_limit() or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"], disabled_optimizers=set(disabled))
    return lambda feed: list(session.run(None, dict(feed)))

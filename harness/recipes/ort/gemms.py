"""The rewriting of a Gemm as a MatMul, which is the only form that some of ONNX Runtime's quantizers take."""

from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from harness.models.onnx.editor import OnnxEditor, get_attribute


def replace_gemm_with_matmul(editor: OnnxEditor, graph: GraphProto, gemm: NodeProto, stored: TensorProto) -> None:
    """Rewrite a Gemm, which is `alpha * A @ B + beta * C`, as a MatMul of the same name and further nodes around it.

    Args:
        editor: The model to edit.
        graph: The model's graph, or the body that holds the Gemm. Its nodes are left unsorted.
        gemm: The node.
        stored: Its weight, `B`.
    """

    def add_node(op: str, inputs: list[str], name: str) -> str:
        name = editor.reserve_name(name)
        graph.node.append(helper.make_node(op, inputs, [name], name))
        return name

    weight = numpy_helper.to_array(stored)
    if get_attribute(gemm, "transB"):
        weight = weight.T
    weight = weight * weight.dtype.type(get_attribute(gemm, "alpha", 1))

    activation = gemm.input[0]
    if get_attribute(gemm, "transA"):
        activation = add_node("Transpose", [activation], f"{gemm.name}_a")

    product = gemm.output[0]
    has_bias = len(gemm.input) > 2 and gemm.input[2] != ""
    if has_bias:
        bias = gemm.input[2]
        beta = get_attribute(gemm, "beta", 1)
        if beta != 1:
            beta_name = editor.add_initializer(f"{gemm.name}_beta", weight.dtype.type(beta))
            bias = add_node("Mul", [bias, beta_name], f"{gemm.name}_c")
        # The Add takes over the Gemm's output, so the product needs a new name.
        product = editor.reserve_name(f"{gemm.name}_product")
        add_name = editor.reserve_name(f"{gemm.name}_bias")
        graph.node.append(helper.make_node("Add", [product, bias], gemm.output, add_name))

    weight_name = editor.add_initializer(f"{gemm.input[1]}_b", weight)
    gemm.CopyFrom(helper.make_node("MatMul", [activation, weight_name], [product], gemm.name))

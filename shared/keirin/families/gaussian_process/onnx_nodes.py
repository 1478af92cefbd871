"""`GaussianProcessNet.answer` as ONNX nodes."""

from keirin.families.gaussian_process.net import GaussianProcessNet
from keirin.learning.onnx_graph import Graph

_LINEAR_FROM = 20.0  # where torch's softplus gives back its input. ONNX Runtime's own takes no float64


def answer(graph: Graph, net: GaussianProcessNet, squares: str, cell: str, members: str) -> str:
    op, apart = graph.op, graph.op("Sqrt", graph.op("Max", squares, 1e-10))
    _, once, twice = mix = net.log_mix.double().softmax(0).tolist()
    polynomial = op("Add", op("Mul", op("Add", op("Mul", apart, twice / 3), once + twice), apart), sum(mix))
    kernel = op("Mul", polynomial, op("Exp", op("Neg", apart)))
    coefficients = op("Gather", net.coefficients.double().numpy(), cell)
    means = op("Add", op("MatMul", kernel, coefficients), net.prior.double().numpy())
    if net.d_out == 1:
        return means
    sharpness, gain = net.link.tolist()
    sharp = op("Max", op("Mul", means, sharpness), -30.0)
    odds = op("Exp", op("Min", sharp, _LINEAR_FROM))
    # ONNX has no log1p. Dividing by what the sum kept of the odds takes its rounding back.
    kept = op("Sub", op("Add", odds, 1.0), 1.0)
    soft = op("Mul", op("Log", op("Add", odds, 1.0)), op("Div", odds, kept))
    return op("Mul", op("Log", op("Where", op("Greater", sharp, _LINEAR_FROM), sharp, soft)), gain)

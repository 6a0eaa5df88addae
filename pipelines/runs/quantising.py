"""An exported network with some of its convolutions in 8-bit integers, which processors multiply several times faster.

Only the weights are stored so. LiteRT scales and rounds each input as it comes, and gives floats back.
"""

import numpy as np


def with_8_bit_weights(content: bytes, layers: str) -> bytes:
    """A `.tflite` file's content, changed in each convolution whose weights have `layers` in their name."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model = flatbuffer_utils.convert_bytearray_to_object(content)
    graph = model.subgraphs[0]
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode != schema.BuiltinOperator.CONV_2D:
            continue
        tensor = graph.tensors[operator.inputs[1]]
        if layers.encode() not in tensor.name or tensor.type != schema.TensorType.FLOAT32:
            continue
        weights = model.buffers[tensor.buffer].data.view("<f4").reshape(tensor.shape[0], -1)  # A row for each filter.
        scales = np.maximum(np.abs(weights).max(axis=1) / 127, 1e-12)
        # A buffer of its own, since layers with equal weights share one.
        model.buffers.append(schema.BufferT(np.rint(weights / scales[:, None]).astype(np.int8).ravel().view(np.uint8)))
        tensor.buffer, tensor.type = len(model.buffers) - 1, schema.TensorType.INT8
        tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=np.zeros(len(scales), np.int64))
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

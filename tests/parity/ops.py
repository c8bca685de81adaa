"""The ops that are compared, under their names in PyTorch's op_db.

A name brings all its variants. One with dots, such as `nn.functional.relu` or `linalg.solve`, is
looked up under the same path in both libraries. An op that op_db lacks needs samples in
own_samples.py, and one that is not called as `torch.name(input, ...)` needs a line in forms.py.
"""

from .samples import Sample

_NAMES = {
    "creation": """
        zeros ones full zeros_like ones_like full_like arange linspace logspace eye
        empty empty_like new_empty new_zeros new_ones new_full""",
    "unary": """
        abs neg sign reciprocal square sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan
        asin acos atan sinh cosh tanh asinh acosh atanh erf erfc erfinv lgamma digamma sigmoid logit
        floor ceil round trunc frac isnan isinf isfinite nan_to_num logical_not bitwise_not real
        imag conj angle""",
    "binary": """
        add sub mul div floor_divide remainder fmod pow atan2 hypot maximum minimum logaddexp xlogy
        eq ne lt le gt ge logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor
        where clamp clamp_min clamp_max lerp addcmul addcdiv isclose allclose equal complex
        __radd__ __rsub__ __rmul__ __rdiv__ __rmod__ __rpow__ __rand__ __ror__ __rxor__""",
    "reductions": """
        sum mean prod max min amax amin argmax argmin var std norm logsumexp all any count_nonzero
        median cumsum cumprod softmax log_softmax""",
    "order": "sort argsort topk unique searchsorted bincount",
    "shape": """
        view view_as reshape reshape_as flatten unflatten squeeze unsqueeze transpose t T mT permute
        movedim expand expand_as broadcast_to broadcast_tensors narrow select diagonal unfold
        as_strided view_as_real view_as_complex contiguous clone cat stack hstack vstack split chunk
        unbind repeat repeat_interleave tile flip roll tril triu diag meshgrid""",
    "indexing": """
        __getitem__ __setitem__ index_select gather scatter scatter_add index_add index_put
        take_along_dim masked_fill masked_select nonzero""",
    "products": """
        matmul mm bmm mv dot outer addmm baddbmm einsum trace cdist cross kron __rmatmul__""",
    "linalg": """
        linalg.solve linalg.solve_triangular linalg.inv linalg.det linalg.slogdet linalg.cholesky
        linalg.qr linalg.eigh linalg.eigvalsh linalg.svd linalg.svdvals linalg.pinv linalg.lstsq
        linalg.vector_norm linalg.matrix_norm matrix_exp cholesky_solve diag_embed""",
    "activations": """
        nn.functional.relu nn.functional.relu6 nn.functional.leaky_relu nn.functional.prelu
        nn.functional.elu nn.functional.selu nn.functional.gelu nn.functional.silu
        nn.functional.mish nn.functional.softplus nn.functional.hardtanh nn.functional.hardswish
        nn.functional.hardsigmoid nn.functional.logsigmoid nn.functional.glu""",
    "layers": """
        nn.functional.linear nn.functional.embedding nn.functional.one_hot nn.functional.dropout
        nn.functional.dropout2d nn.functional.normalize nn.functional.cosine_similarity""",
    "norms": """
        nn.functional.batch_norm nn.functional.instance_norm nn.functional.layer_norm
        nn.functional.group_norm nn.functional.rms_norm
        nn.functional.scaled_dot_product_attention""",
    "losses": """
        nn.functional.cross_entropy nn.functional.nll_loss nn.functional.mse_loss
        nn.functional.l1_loss nn.functional.smooth_l1_loss nn.functional.huber_loss
        nn.functional.binary_cross_entropy nn.functional.binary_cross_entropy_with_logits
        nn.functional.kl_div""",
    "spatial": """
        nn.functional.conv1d nn.functional.conv2d nn.functional.conv3d
        nn.functional.conv_transpose1d nn.functional.conv_transpose2d nn.functional.max_pool1d
        nn.functional.max_pool2d nn.functional.avg_pool1d nn.functional.avg_pool2d
        nn.functional.adaptive_avg_pool2d nn.functional.pad nn.functional.interpolate""",
    "conversion": """
        to type type_as half bfloat16 float double int long bool item tolist copy_ fill zero_""",
    "random": """
        rand randn randint randperm rand_like randn_like normal uniform bernoulli multinomial""",
}

FAMILIES = {family: names.split() for family, names in _NAMES.items()}

# PyTorch returns a view with a flag that it resolves later; retape returns the values.
COPIES_INSTEAD_OF_VIEWING = {"conj"}


def has_arbitrary_values(op: str, sample: Sample) -> bool:
    """Whether only the dtype and shape of the results can be compared."""
    if op.startswith("nn.functional.dropout"):
        return bool(sample.kwargs.get("training", True) and 0 < sample.kwargs.get("p", 0.5) < 1)
    if op == "nn.functional.scaled_dot_product_attention":
        return bool(0 < sample.kwargs.get("dropout_p", 0) < 1)
    return op in (*FAMILIES["random"], "empty", "empty_like", "new_empty")

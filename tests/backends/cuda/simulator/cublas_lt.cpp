#include <algorithm>
#include <climits>

#include "library.h"
#include "streams.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#define REAL_CUBLASLT(name) SIMULATOR_REAL(CUBLASLT_LIBRARY, name)

struct cublasLtContext {
  int card;
};

namespace simulator {
namespace {

constexpr cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t unsupported = CUBLAS_STATUS_NOT_SUPPORTED;

template <class Body>
cublasStatus_t cublas_lt_call(cublasLtHandle_t handle, const Body& body) {
  return library_call<CUBLAS_STATUS_EXECUTION_FAILED>([&] {
    insist(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
    if (handle->card != current_card()) die("a cuBLASLt handle was used on another card");
    body();
  });
}

template <class T, class Getter, class Descriptor, class Attribute>
T get_with(Getter getter, Descriptor descriptor, Attribute attribute) {
  T value{};
  size_t written = 0;
  insist(getter(descriptor, attribute, static_cast<void*>(&value), sizeof(value), &written) == 0,
         invalid);
  return value;
}

template <class T>
T get(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
  return get_with<T>(REAL_CUBLASLT(cublasLtMatrixLayoutGetAttribute), layout, attribute);
}

template <class T>
T get(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
  return get_with<T>(REAL_CUBLASLT(cublasLtMatmulDescGetAttribute), operation, attribute);
}

template <class T>
T get(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute) {
  return get_with<T>(REAL_CUBLASLT(cublasLtMatmulPreferenceGetAttribute), preference, attribute);
}

/// As (batch, column, row) of the matrix after its transposition, if it has one.
Layout read_layout(cublasLtMatrixLayout_t matrix, cudaDataType_t type, int32_t operation) {
  insist(get<uint32_t>(matrix, CUBLASLT_MATRIX_LAYOUT_TYPE) == type, unsupported);
  if (get<int32_t>(matrix, CUBLASLT_MATRIX_LAYOUT_ORDER) != CUBLASLT_ORDER_COL ||
      (operation != CUBLAS_OP_N && operation != CUBLAS_OP_T)) {
    die("only plain and transposed column-major matrices are simulated");
  }
  const auto rows = get<int64_t>(matrix, CUBLASLT_MATRIX_LAYOUT_ROWS);
  const auto columns = get<int64_t>(matrix, CUBLASLT_MATRIX_LAYOUT_COLS);
  const auto leading = get<int64_t>(matrix, CUBLASLT_MATRIX_LAYOUT_LD);
  const auto count = get<int32_t>(matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  const auto step = get<int64_t>(matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  insist(rows > 0 && columns > 0 && leading >= rows && count > 0 && step >= 0, invalid);
  insist(std::max(columns, leading) <= INT_MAX && count <= 65535, unsupported);
  if (operation == CUBLAS_OP_T) return {{count, rows, columns}, {step, 1, leading}};
  return {{count, columns, rows}, {step, leading, 1}};
}

struct Product {
  cudaDataType_t type;
  bool is_tf32;
  bool has_bias;
  const void* bias;
  Layout a, b, c, d;

  bool is_half() const { return type == CUDA_R_16F || type == CUDA_R_16BF; }
  int64_t depth() const { return a.sizes[1]; }
};

Product read_product(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                     cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
  const auto type = static_cast<cudaDataType_t>(get<uint32_t>(d, CUBLASLT_MATRIX_LAYOUT_TYPE));
  const auto compute = get<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const auto epilogue = get<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  Product product{type,
                  compute == CUBLAS_COMPUTE_32F_FAST_TF32,
                  epilogue == CUBLASLT_EPILOGUE_BIAS,
                  get<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER),
                  read_layout(a, type, get<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA)),
                  read_layout(b, type, get<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB)),
                  read_layout(c, type, CUBLAS_OP_N),
                  read_layout(d, type, CUBLAS_OP_N)};
  if (!product.has_bias && epilogue != CUBLASLT_EPILOGUE_DEFAULT) die("epilogue is not simulated");

  const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
  const bool is_single = type == CUDA_R_32F || type == CUDA_C_32F;
  insist(is_double || is_single || product.is_half(), unsupported);
  insist(compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
             (is_single && product.is_tf32),
         unsupported);
  insist(get<int32_t>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE) ==
             (product.is_half() ? CUDA_R_32F : type),
         unsupported);
  insist(!product.has_bias || (type != CUDA_C_32F && type != CUDA_C_64F), unsupported);

  const auto& sizes = product.d.sizes;
  insist(product.a.sizes == std::vector{sizes[0], product.depth(), sizes[2]} &&
             product.b.sizes == std::vector{sizes[0], sizes[1], product.depth()} &&
             product.c.sizes == sizes,
         invalid);
  insist(sizes[0] == 1 || product.d.strides[0] >= sizes[1] * sizes[2], invalid);
  return product;
}

/// What the search writes into an algorithm. Running it requires all that the search was told.
struct Algorithm {
  uint32_t alignments[5];  ///< of A, B, C, D and the bias
  uint64_t workspace_bytes;
  bool rounds_parts;  ///< a split sum is reduced in the output's type
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

constexpr int64_t split_depth = 64;

struct Operands {
  const void *a, *b, *c;
  void* d;
  void* workspace;
};

template <class T>
void enqueue_product(const Product& product, const Algorithm& algorithm, const Operands& data,
                     const void* alpha_address, const void* beta_address, cudaStream_t stream) {
  const Wide<T> alpha = *static_cast<const Wide<T>*>(alpha_address);
  const Wide<T> beta = *static_cast<const Wide<T>*>(beta_address);
  enqueue(stream, [=, access = Access{"cublasLtMatmul"}] {
    access.scribble(data.workspace, algorithm.workspace_bytes);
    const int64_t depth = product.depth();
    const int64_t columns = product.d.sizes[1];
    const int64_t rows = product.d.sizes[2];
    const auto a = access.read<T>(data.a, product.a, product.is_tf32);
    const auto b = access.read<T>(data.b, product.b, product.is_tf32);

    std::vector<Wide<T>> d(product.d.count());
    for (int64_t column = 0; column < product.d.sizes[0] * columns; ++column) {
      Wide<T>* const sums = &d[column * rows];
      for (int64_t k = 0; k < depth; ++k) {
        const Wide<T>* const left = &a[(column / columns * depth + k) * rows];
        const Wide<T> right = b[column * depth + k];
        for (int64_t row = 0; row < rows; ++row) sums[row] += left[row] * right;
        if (algorithm.rounds_parts && (k + 1) % split_depth == 0) {
          for (int64_t row = 0; row < rows; ++row) sums[row] = T(sums[row]);
        }
      }
    }
    if (alpha != Wide<T>(1)) {
      for (Wide<T>& value : d) value *= alpha;
    }
    if (beta != Wide<T>(0)) {
      const auto c = access.read<T>(data.c, product.c);
      for (size_t i = 0; i < d.size(); ++i) d[i] += beta * c[i];
    }
    if (product.has_bias) {
      const auto bias = access.read<T>(product.bias, {{rows}, {1}});
      for (size_t i = 0; i < d.size(); ++i) d[i] += bias[i % rows];
    }
    access.write<T>(data.d, product.d, d);
  });
}

auto* enqueuer_for(cudaDataType_t type) {
  switch (type) {
    case CUDA_R_16F: return &enqueue_product<retape::Half>;
    case CUDA_R_16BF: return &enqueue_product<retape::BFloat16>;
    case CUDA_R_32F: return &enqueue_product<float>;
    case CUDA_R_64F: return &enqueue_product<double>;
    case CUDA_C_32F: return &enqueue_product<std::complex<float>>;
    default: return &enqueue_product<std::complex<double>>;
  }
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return library_call<CUBLAS_STATUS_NOT_INITIALIZED>(
      [&] { *handle = new cublasLtContext{current_card()}; });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return cublas_lt_call(handle, [&] { delete handle; });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t found[], int* count) {
  return cublas_lt_call(handle, [&] {
    insist(wanted > 0, invalid);
    *count = 0;
    const Product product = read_product(operation, a, b, c, d);
    Algorithm algorithm{{get<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES),
                         get<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES),
                         get<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES),
                         get<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES),
                         1U << std::countr_zero(reinterpret_cast<uintptr_t>(product.bias) | 256)},
                        0,
                        false};
    insist(std::ranges::all_of(algorithm.alignments, std::has_single_bit<uint32_t>), invalid);

    // The simulated library has no kernel for 16-bit operands at odd elements, or a float64 bias.
    insist(!product.is_half() || std::ranges::min(algorithm.alignments) >= 4, unsupported);
    if (product.has_bias && product.type == CUDA_R_64F) return;

    if (product.depth() > split_depth) {
      const auto allowed = get<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
      const auto schemes = get<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
      algorithm.workspace_bytes = std::min<uint64_t>(allowed, 4 * product.d.count());
      algorithm.rounds_parts = (schemes & ~uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) != 0;
    }
    found[0] = {};
    std::memcpy(&found[0].algo, &algorithm, sizeof(algorithm));
    found[0].workspaceSize = algorithm.workspace_bytes;
    *count = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return cublas_lt_call(handle, [&] {
    if (!chosen) die("cublasLtMatmul without an algorithm is not simulated");
    const Product product = read_product(operation, a_layout, b_layout, c_layout, d_layout);
    Algorithm algorithm;
    std::memcpy(&algorithm, chosen, sizeof(algorithm));
    insist(workspace_bytes >= algorithm.workspace_bytes && is_aligned(workspace, 256), invalid);
    insist(a && b && d && (product.bias || !product.has_bias), invalid);
    const void* const addresses[] = {a, b, c, d, product.bias};
    for (size_t i = 0; i < std::size(addresses); ++i) {
      if (is_aligned(addresses[i], algorithm.alignments[i])) continue;
      die("cublasLtMatmul: operand %zu is at %p, but its search was promised an alignment of %u", i,
          addresses[i], algorithm.alignments[i]);
    }
    enqueuer_for(product.type)(product, algorithm, {a, b, c, d, workspace}, alpha, beta, stream);
  });
}

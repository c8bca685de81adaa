// cuBLASLt stores matrices by columns, and to it a matrix stored by rows is its transpose. So it is
// asked for resultᵀ = bᵀ aᵀ, with b as its A and a as its B. That also puts the bias, which it adds
// to each of its columns, along the result's rows.

#include "matmul_plan.h"

#include "per_thread.h"

namespace retape::cuda_backend {
namespace {

/// What NVIDIA recommends for its largest cards. Only what a kernel asks for is allocated.
constexpr uint64_t largest_workspace = uint64_t{32} << 20;

constexpr int candidates_wanted = 4;

void check(cublasStatus_t status) {
  RETAPE_CHECK(status == CUBLAS_STATUS_SUCCESS, DeviceError, "matmul: cuBLASLt failed: {}",
               cublasLtGetStatusString(status));
}

cublasLtHandle_t handle(const OnDevice& on) {
  return Handles<cublasLtHandle_t>::get(on, [] {
    check_not_capturing("a thread's first matrix product on a card");
    cublasLtHandle_t created = nullptr;
    if (cublasLtCreate(&created) == CUBLAS_STATUS_SUCCESS) return created;
    // The library allocates directly from CUDA, so cached blocks may be what it lacks.
    cuda::empty_cache();
    check(cublasLtCreate(&created));
    return created;
  });
}

// Attributes are untyped bytes, so each call names the type that cuBLASLt expects.

template <class T>
void set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
         std::type_identity_t<T> value) {
  check(cublasLtMatmulDescSetAttribute(operation, attribute, static_cast<const void*>(&value),
                                       sizeof(value)));
}

template <class T>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute,
         std::type_identity_t<T> value) {
  check(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof(value)));
}

template <class T>
void set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute,
         std::type_identity_t<T> value) {
  check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value)));
}

cudaDataType_t data_type(DType dtype) {
  switch (dtype) {
    case float16: return CUDA_R_16F;
    case bfloat16: return CUDA_R_16BF;
    case float32: return CUDA_R_32F;
    case float64: return CUDA_R_64F;
    case complex64: return CUDA_C_32F;
    case complex128: return CUDA_C_64F;
    default: detail::fail<DTypeError>("matmul: cuBLASLt does not multiply {}", dtype);
  }
}

cublasComputeType_t compute_type(const MatmulProblem& problem) {
  if (to_real(problem.dtype) == float64) return CUBLAS_COMPUTE_64F;
  return problem.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasOperation_t operation_on(const MatrixLayout& layout) {
  return layout.by_columns ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

MatmulPlan::MatmulPlan(const OnDevice& on, const MatmulProblem& problem)
    : dtype_(problem.dtype),
      a_(describe(problem, problem.a, problem.rows, problem.depth)),
      b_(describe(problem, problem.b, problem.depth, problem.columns)),
      result_(describe(problem, problem.result, problem.rows, problem.columns)) {
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, compute_type(problem),
                                 data_type(detail::widened(dtype_))));
  operation_.reset(operation);
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA, operation_on(problem.b));
  set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB, operation_on(problem.a));
  if (problem.bias_alignment != 0) {
    set<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    // The search reads only the alignment from this address.
    set<uintptr_t>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias_alignment);
  }
  find_candidates(on, problem);
}

MatmulPlan::Layout MatmulPlan::describe(const MatmulProblem& problem, const MatrixLayout& layout,
                                        int64_t rows, int64_t columns) {
  const int64_t line_length = layout.by_columns ? rows : columns;
  const int64_t lines = layout.by_columns ? columns : rows;
  cublasLtMatrixLayout_t created = nullptr;
  check(cublasLtMatrixLayoutCreate(&created, data_type(problem.dtype), line_length, lines,
                                   layout.line_stride));
  Layout described(created);
  if (problem.count > 1) {
    set<int32_t>(created, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, problem.count);
    set<int64_t>(created, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.stack_stride);
  }
  return described;
}

void MatmulPlan::find_candidates(const OnDevice& on, const MatmulProblem& problem) {
  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference));
  const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
  set<uint64_t>(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, largest_workspace);

  // Kernels read the bias in vectors as wide as those that they write.
  const uint32_t result_alignment =
      alignment_of(uint64_t{problem.result.alignment | problem.bias_alignment});
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.b.alignment);
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.a.alignment);
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result_alignment);
  set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_alignment);
  if (detail::widened(dtype_) != dtype_) {
    // Otherwise the parts of a long sum may be rounded to 16 bits before they are added.
    set<uint32_t>(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  }

  cublasLtMatmulHeuristicResult_t found[candidates_wanted] = {};
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle(on), operation_.get(), b_.get(), a_.get(), result_.get(), result_.get(), preference,
      candidates_wanted, found, &count);
  // It reports some unsupported combinations as invalid.
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return;
  check(status);
  for (int i = 0; i < count; ++i) {
    if (found[i].state == CUBLAS_STATUS_SUCCESS) candidates_.push_back(found[i]);
  }
}

bool MatmulPlan::run(const OnDevice& on, const MatmulData& data) {
  if (data.bias) set<const void*>(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, data.bias);
  for (; !candidates_.empty(); candidates_.erase(candidates_.begin())) {
    const cublasLtMatmulHeuristicResult_t& candidate = candidates_.front();
    const Workspace workspace(on, candidate.workspaceSize);
    const cublasStatus_t status = cublasLtMatmul(
        handle(on), operation_.get(), factor(true, dtype_), data.b, b_.get(), data.a, a_.get(),
        factor(data.adds_to_result, dtype_), data.result, result_.get(), data.result, result_.get(),
        &candidate.algo, workspace.data(), candidate.workspaceSize, on.stream());
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) continue;
    check(status);
    return true;
  }
  return false;
}

}  // namespace retape::cuda_backend

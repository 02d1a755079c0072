// A naive, column-major cuBLAS. It is a library of its own, which the back end opens as it would the real one.

#include "emulator.h"

#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): the names are cuBLAS's.

struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {.stream = stream, .workspace = nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                                         int m, int n, int k, const float* alpha, const float* a, int lda,
                                         long long stride_a, const float* b, int ldb, long long stride_b,
                                         const float* beta, float* c, int ldc, long long stride_c, int count) {
  const bool plain_a = transa == CUBLAS_OP_N;
  const bool plain_b = transb == CUBLAS_OP_N;
  const bool legal = std::min({m, n, k, count}) >= 0 && lda >= std::max(1, plain_a ? m : k) &&
                     ldb >= std::max(1, plain_b ? k : n) && ldc >= std::max(1, m);
  if (!legal || handle->workspace == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  handle->stream->enqueue([=, workspace = handle->workspace, alpha = *alpha, beta = *beta] {
    std::fill_n(static_cast<unsigned char*>(workspace), 256, dren::emulator::poison);
    for (int64_t element = 0; element < int64_t{count} * m * n; ++element) {
      const int64_t i = element % m, j = element / m % n, matrix = element / m / n;
      float sum = 0;
      for (int64_t l = 0; l < k; ++l) {
        sum += a[matrix * stride_a + (plain_a ? i + l * lda : l + i * lda)] *
               b[matrix * stride_b + (plain_b ? l + j * ldb : j + l * ldb)];
      }
      float& out = c[matrix * stride_c + i + j * ldc];
      out = alpha * sum + (beta == 0 ? 0 : beta * out);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an argument is out of range"; }

// NOLINTEND(readability-identifier-naming)

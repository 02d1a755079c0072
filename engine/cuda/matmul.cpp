// Plain matrix products are cuBLAS's. It is opened on first use, not linked, so that the program starts on machines
// without it, and spends no memory on it unless a product runs on a GPU.

#include <dren/engine/cuda/backend.h>
#include <dren/engine/cuda/memory.h>
#include <dren/engine/cuda/runtime.h>
#include <dren/engine/device.h>

#include <cublas_v2.h>
#include <dlfcn.h>

#include <limits>

namespace dren::cuda {
namespace {

/// From wherever the loader looks, or else from the toolkit that built this program.
void* open_cublas() {
  const std::string file = text("libcublas.so.", CUBLAS_VER_MAJOR);
  if (void* library = dlopen(file.c_str(), RTLD_NOW)) return library;
  const std::string reason = dlerror();
  if (void* library = dlopen((DREN_CUDA_LIBRARIES "/" + file).c_str(), RTLD_NOW)) return library;
  throw GpuError("cuBLAS cannot be loaded: " + reason);
}

class Cublas {
 public:
  Cublas() {
    enter_gpu();
    check(create_(&handle_));
  }

  void multiply(const MatrixProduct& shape, const float* a, const float* b, float* out) {
    // Left to itself cuBLAS would use one workspace for all, and a replayed graph could overwrite it in mid-product.
    constexpr size_t workspace_bytes = size_t{4} << 20;
    const Buffer<std::byte> workspace(workspace_bytes);
    const float one = 1;
    const float zero = 0;

    const std::scoped_lock lock(mutex_);
    check(set_stream_(handle_, stream()));  // This forgets the workspace, so it comes first.
    check(set_workspace_(handle_, workspace.data(), workspace_bytes));
    // cuBLAS is column-major and so sees every matrix transposed: ask it for out^T = b^T a^T.
    check(sgemm_(handle_, operation(shape.transpose_b), operation(shape.transpose_a), extent(shape.columns),
                 extent(shape.rows), extent(shape.depth), &one, b, extent(shape.b_stride), shape.b_size(), a,
                 extent(shape.a_stride), shape.a_size(), &zero, out, extent(shape.out_stride), shape.out_size(),
                 extent(shape.batch)));
  }

 private:
  static cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

  static int extent(int64_t count) {
    require(count <= std::numeric_limits<int>::max(), "matmul: a side of ", count, " is too long for the GPU");
    return static_cast<int>(count);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(library_, name);
    if (symbol == nullptr) throw GpuError(text("cuBLAS lacks ", name));
    return reinterpret_cast<Function*>(symbol);
  }

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("the GPU has no room for cuBLAS");
    if (status != CUBLAS_STATUS_SUCCESS) throw GpuError(text("cuBLAS failed: ", describe_(status)));
  }

  void* library_ = open_cublas();
  // The types come from cuBLAS's own header, so the compiler checks every call.
  decltype(cublasCreate_v2)* create_ = find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(cublasSetStream_v2)* set_stream_ = find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
  decltype(cublasSetWorkspace_v2)* set_workspace_ = find<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2");
  decltype(cublasSgemmStridedBatched)* sgemm_ = find<decltype(cublasSgemmStridedBatched)>("cublasSgemmStridedBatched");
  decltype(cublasGetStatusString)* describe_ = find<decltype(cublasGetStatusString)>("cublasGetStatusString");
  cublasHandle_t handle_ = nullptr;
  std::mutex mutex_;
};

}  // namespace

void CudaBackend::matmul(const MatrixProduct& shape, const float* a, const float* b, float* out) {
  static Cublas cublas;
  cublas.multiply(shape, a, b, out);
  if (shape.bias == nullptr) return;
  map({.formula = Formula::add,
       .extents = {1, 1, shape.batch * shape.rows, shape.columns},
       .operands = {{out, 0, {0, 0, shape.out_stride, 1}}, {shape.bias, 0, {0, 0, 0, 1}}},
       .out = out,
       .out_strides = {0, 0, shape.out_stride, 1}});
}

}  // namespace dren::cuda

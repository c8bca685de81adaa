#include "batch.h"

#include <dlfcn.h>

#include <algorithm>
#include <string>

#include "libraries/calls.h"
#include "libraries/per_thread.h"
#include "transfer.h"

namespace retape::cuda_backend {
namespace {

decltype(&retape_backend_solver) load_solver(const char* op) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&load_solver), &own);
  std::string path = own.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "libretape_cuda_solver.so");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "retape_backend_solver") : nullptr;
  RETAPE_CHECK(entry, DeviceError,
               "{}: on a card it needs cuSOLVER, which is missing ({}); install it and build the "
               "plugin again, or compute on the CPU",
               op, dlerror());
  return reinterpret_cast<decltype(&retape_backend_solver)>(entry);
}

}  // namespace

Batch::Batch(const char* op, const Tensor& matrices) {
  if (!matrices.defined()) return;
  const int64_t rows = matrices.size(-2);
  const int64_t columns = matrices.size(-1);
  RETAPE_CHECK(rows * columns <= largest_library_size, ShapeError,
               "{}: a matrix on a card must have fewer than 2^31 elements, got {} by {}", op, rows,
               columns);
  first_ = {matrices.data_ptr(), matrices.dtype(), static_cast<int>(rows),
            static_cast<int>(columns)};
  count_ = matrices.numel() / (rows * columns);
}

Matrix Batch::operator[](int64_t number) const {
  Matrix matrix = first_;
  matrix.data =
      static_cast<char*>(first_.data) + number * rows() * columns() * element_size(dtype());
  return matrix;
}

bool Batch::is_small() const { return std::max(rows(), columns()) <= longest_jacobi_side; }

gpu::MatricesArguments Batch::arguments(int* statuses) const {
  gpu::MatricesArguments arguments{};
  arguments.a = first_.data;
  arguments.count = count_;
  arguments.rows = rows();
  arguments.columns = columns();
  arguments.statuses = statuses;
  return arguments;
}

Geometry Batch::teams(const OnDevice& on) const {
  static_assert(longest_jacobi_side <= 32, "a longer item may get fewer members than elements");
  return TeamLayout(count_, std::max(rows(), columns()), false).geometry(on);
}

Statuses::Statuses(const char* op, Device card, int64_t count) {
  if (cuda::is_capturing()) {
    check_not_capturing(fmt::format("{}, which reads back whether it failed,", op).c_str());
  }
  numbers_ = detail::make_empty(count, int32, card);
}

std::vector<int32_t> Statuses::read() const {
  std::vector<int32_t> numbers(numbers_.numel());
  transfer(numbers.data(), Device(DeviceType::cpu), data(), numbers_.device(),
           numbers.size() * sizeof(int32_t), true);
  return numbers;
}

kernels::Failure Statuses::first_failure() const {
  const std::vector<int32_t> numbers = read();
  const auto found = std::ranges::find_if(numbers, [](int32_t status) { return status != 0; });
  if (found == numbers.end()) return {};
  return {found - numbers.begin(), *found};
}

// Some of cuSOLVER's routines wait for the card, and it does not say which.
Solver& solver(const OnDevice& on, const char* op) {
  if (cuda::is_capturing()) check_not_capturing(fmt::format("{} on cuSOLVER", op).c_str());
  static const auto create = load_solver(op);
  Solver* mine = Handles<Solver*>::get(on, [] {
    int current = 0;
    check(cudaGetDevice(&current), "finding the current card");
    return create(current);
  });
  mine->prepare(on.stream(), op);
  return *mine;
}

}  // namespace retape::cuda_backend

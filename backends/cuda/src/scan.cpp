#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

// Each piece composes the totals of all those before it, so there must not be many.
constexpr int64_t max_scan_pieces = 512;

void scan(const Tensor& result, const Tensor& factors, const Tensor& terms, bool reverse) {
  const OnDevice on(result);
  const int64_t length = result.size(1);
  const int64_t lines = result.numel() / length;
  const TeamLayout teams(lines, length, result.size(2) > 1);
  const int64_t piece = ceil_div(teams.share, teams.pieces(max_scan_pieces)) * teams.size;
  const int64_t pieces = ceil_div(length, piece);
  const Tensor totals =
      detail::make_empty({pieces > 1 ? pieces : 0, lines, 2}, complex128, result.device());

  const Kernel kernel("scan.h", "Scan", result.dtype(), factors.defined(), terms.defined());
  gpu::ScanArguments arguments{.result = result.data_ptr(),
                               .factors = factors.defined() ? factors.data_ptr() : nullptr,
                               .terms = terms.defined() ? terms.data_ptr() : nullptr,
                               .totals = totals.data_ptr(),
                               .lines = lines,
                               .length = length,
                               .columns = result.size(2),
                               .piece = piece,
                               .reverse = reverse,
                               .only_totals = true};
  if (pieces > 1) launch(on, kernel, teams.geometry(on, pieces - 1), arguments);
  arguments.only_totals = false;
  launch(on, kernel, teams.geometry(on, pieces), arguments);
}

}  // namespace

void install_scan() { kernels::scan.set(DeviceType::cuda, scan); }

}  // namespace retape::cuda_backend

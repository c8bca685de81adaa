#include "retape/kernels/check.h"

#include "faults.h"
#include "launch.h"
#include "transfer.h"

namespace retape::cuda_backend {
namespace {

void check_holds(const Tensor& holds, const char* complaint) {
  const OnDevice on(holds);
  launch_over(on, {"check.h", "Check"}, holds.numel(),
              gpu::CheckArguments{static_cast<const unsigned char*>(holds.data_ptr()),
                                  holds.numel(),
                                  fault_record(on.device()),
                                  {gpu::Fault::none, complaint, 0, 0, 0, gpu::Fault::bad_value}});
  if (!cuda::is_capturing()) wait_for(cuda::current_stream(on.device()));
}

}  // namespace

void install_check() { kernels::check.set(DeviceType::cuda, check_holds); }

}  // namespace retape::cuda_backend

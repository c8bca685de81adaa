// A training job, and the ways in which its last rank can fail. job_test runs it.
// usage: distributed_job train CHECKPOINT LAST_STEP | MISHAP CHECKPOINT

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "distributed/training.h"
#include "retape/autograd/hooks.h"

namespace {

namespace rt = retape;
using namespace retape::testing;
using rt::distributed::rank;
using rt::distributed::world_size;

/// Goes on from the checkpoint if there is one, and must end where one unbroken process does.
int train(const std::string& path, int64_t last_step) {
  Training together(Way::in_parallel);
  if (access(path.c_str(), F_OK) == 0) together.checkpoint.load(path);
  const int64_t first_step = together.steps;
  together.run_until(last_step);
  together.checkpoint.save(path);

  Training alone(Way::as_one_process);
  alone.run_until(last_step);
  const double gap = distance(together.net, alone.net);
  if (rank() == 0) {
    fmt::print("{} ranks went from step {} to {}, and are {:.1e} from one process\n", world_size(),
               first_step, last_step, gap);
  }
  return gap < 1e-10 ? 0 : 1;
}

/// The system ends the process when it has written half of the next checkpoint.
void die_while_saving() {
  const rlimit limit = {5000, 5000};
  setrlimit(RLIMIT_FSIZE, &limit);
}

int meet(const std::string& mishap, const std::string& path) {
  const bool is_unlucky = rank() == world_size() - 1;
  if (mishap == "models") const rt::nn::DataParallel parallel(SmallNet(is_unlucky ? 9 : 8));

  Training training(Way::in_parallel);
  training.run_until(7);
  training.checkpoint.save(path);
  if (mishap == "stuck") rt::distributed::init({.timeout = 1});
  if (mishap == "killed_saving" && rank() == 0) die_while_saving();
  if (is_unlucky && mishap == "returns") return 0;
  if (is_unlucky && (mishap == "throws" || mishap == "caught")) throw std::logic_error("bad luck");
  // These strike when the other layers' buckets are on their way.
  training.net.conv.weight.register_hook([&](const rt::Tensor&) {
    if (is_unlucky && mishap == "killed") std::raise(SIGKILL);
    while (is_unlucky && mishap == "stuck") pause();
  });
  training.run_until(14);
  training.checkpoint.save(path);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const rlimit no_core_file = {};
  setrlimit(RLIMIT_CORE, &no_core_file);
  if (words.at(0) == "throws") {
    rt::distributed::init();
    return meet(words[0], words.at(1));
  }
  try {
    rt::distributed::init();
    return words[0] == "train" ? train(words.at(1), std::stoll(words.at(2)))
                               : meet(words[0], words.at(1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "rank {}: {}\n", rank(), error.what());
    return 3;
  }
}

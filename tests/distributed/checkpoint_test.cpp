#include "retape/train/checkpoint.h"

#include <pty.h>
#include <unistd.h>

#include <cstdio>

#include "retape/distributed.h"
#include "retape/train/metrics_log.h"
#include "retape/train/progress_bar.h"
#include "support/check.h"

namespace retape::train {
namespace {

using namespace testing;
using distributed::rank;
using distributed::world_size;

/// Each rank works in a folder of its own, as if the hosts shared no files.
class OwnFolder {
 public:
  OwnFolder() { REQUIRE((mkdtemp(path_.data()) && chdir(path_.c_str()) == 0)); }
  OwnFolder(const OwnFolder&) = delete;
  OwnFolder& operator=(const OwnFolder&) = delete;
  ~OwnFolder() {
    for (const char* file : {"run", "log.csv"}) std::remove(file);
    if (chdir("/") == 0) rmdir(path_.c_str());
  }

 private:
  std::string path_ = P_tmpdir "/retape-rank-XXXXXX";
};

bool exists(const char* path) { return access(path, F_OK) == 0; }

TEST_CASE("rank 0 alone saves, and loading gives all ranks its parts and their own generators") {
  const OwnFolder folder;
  int64_t steps = 10 + rank();
  Checkpoint checkpoint;
  checkpoint.add("steps", steps);
  const GeneratorState own = {100U + rank(), 3U * rank()};
  default_generator().set_state(own);
  checkpoint.save("run");
  CHECK(exists("run") == (rank() == 0));

  steps = 0;
  manual_seed(0);
  checkpoint.load("run");
  CHECK(steps == 10);
  CHECK((default_generator().get_state() == own));
}

TEST_CASE("the seeds of ranks that a checkpoint lacks stay as far from rank 0's as they were") {
  const OwnFolder folder;
  default_generator().set_state({100, 7});
  if (rank() == 0) Checkpoint({.local = true}).save("run");
  manual_seed(5 + 2 * rank());
  Checkpoint().load("run");
  CHECK((default_generator().get_state() == GeneratorState{100U + 2 * rank(), 7}));
}

TEST_CASE("rank 0's trouble with the file is every rank's") {
  const OwnFolder folder;
  CHECK_ERROR(IoError, "No such file", Checkpoint().save("nowhere/run"));
  CHECK_ERROR(IoError, "No such file", Checkpoint().load("run"));
  if (world_size() == 1) return;
  CHECK_ERROR(DistributedError, "rank 1 to Checkpoint::save to run1",
              Checkpoint().save(fmt::format("run{}", rank())));
}

TEST_CASE("rank 0 alone writes the log and draws the bar") {
  const OwnFolder folder;
  MetricsLog log;
  log.add("loss", 1, 0.5);
  log.save("log.csv");
  CHECK(exists("log.csv") == (rank() == 0));

  int screen = -1;
  int terminal = -1;
  REQUIRE(openpty(&screen, &terminal, nullptr, nullptr, nullptr) == 0);
  setenv("TERM", "xterm", 1);
  std::FILE* stream = fdopen(terminal, "w");
  ProgressBar(2, {.stream = stream}).advance();
  std::fputs("!", stream);
  std::fflush(stream);
  char first = 0;
  CHECK(read(screen, &first, 1) == 1);
  CHECK((first != '!') == (rank() == 0));
  std::fclose(stream);
  close(screen);
}

}  // namespace
}  // namespace retape::train

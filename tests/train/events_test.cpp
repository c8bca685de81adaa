// tests/python/test_tensorboard.py reads event files with TensorBoard itself.

#include <set>

#include "io/scratch.h"
#include "retape/train/metrics_log.h"

namespace retape {
namespace {

using namespace testing;

/// The events in a folder, each from its step on, which follows the nine bytes of its time.
std::vector<std::string> events_in(const std::string& folder) {
  const std::filesystem::directory_iterator listing(folder);
  std::vector<std::string> events;
  for (const auto& path : std::set<std::filesystem::path>(begin(listing), end(listing))) {
    const std::string bytes = contents(path);
    for (size_t at = 0; at < bytes.size();) {
      uint64_t length = 0;
      bytes.copy(reinterpret_cast<char*>(&length), sizeof(length), at);
      events.push_back(bytes.substr(at + 12 + 9, length - 9));
      at += length + 16;
    }
  }
  return events;
}

TEST_CASE("a MetricsLog writes each event at once, as a SummaryWriter does") {
  const ScratchFolder scratch;
  const Tensor values = rand({2, 1, 3, 3});
  train::MetricsLog log({.tensorboard = scratch.at("log")});
  log.add("loss", 1, 0.5);
  CHECK_ERROR(ValueError, "has reached step 1", log.add("loss", 1, 0.25));
  log.add_histogram("weights", 2, values, {.bins = 3});
  log.add_image("samples", 7, values);

  const train::SummaryWriter writer(scratch.at("writer"));
  writer.add_scalar("loss", 0.5, 1);
  writer.add_histogram("weights", values, 2, {.bins = 3});
  writer.add_image("samples", values, 7);
  CHECK(events_in(scratch.at("log")).size() == 4);
  CHECK(events_in(scratch.at("log")) == events_in(scratch.at("writer")));

  // What follows a saved state is purged, from the step after its last event of any kind.
  train::MetricsLog resumed({.tensorboard = scratch.at("log")});
  resumed.load_state_dict(log.state_dict());
  resumed.add("loss", 2, 0.25);
  train::SummaryWriter(scratch.at("writer"), {.purge_step = 8}).add_scalar("loss", 0.25, 2);
  CHECK(events_in(scratch.at("log")) == events_in(scratch.at("writer")));
  CHECK(resumed["loss"].steps.size() == 2);
}

TEST_CASE("an event that cannot be written changes nothing") {
  const ScratchFolder scratch;
  train::MetricsLog blocked({.tensorboard = scratch.write("file", "")});
  CHECK_ERROR(IoError, "/file: ", blocked.add("loss", 1, 1));
  CHECK(blocked.curves().empty());
  CHECK_ERROR(ValueError, "tensorboard", train::MetricsLog().add_image("a", 1, ones({2, 2})));

  const train::SummaryWriter writer(scratch.at("run"));
  const Tensor values = ones({3});
  CHECK_ERROR(ValueError, R"("a" has no finite)", writer.add_histogram("a", values / 0, 1));
  CHECK_ERROR(ValueError, "bins must", writer.add_histogram("a", values, 1, {.bins = 0}));
  CHECK_ERROR(ValueError, "rise", writer.add_histogram("a", values, 1, {.edges = {2, 1}}));
  CHECK_ERROR(ValueError, "within", writer.add_histogram("a", values, 1, {.edges = {2, 3}}));
  CHECK_ERROR(ShapeError, "2 to 4 dims", writer.add_image("a", values, 1));
  CHECK_ERROR(ShapeError, "any order",
              writer.add_image("a", ones({2, 2}), 1, {.dataformats = "HH"}));
  CHECK(events_in(scratch.at("run")).size() == 1);
}

}  // namespace
}  // namespace retape

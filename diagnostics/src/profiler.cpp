#include "retape/diagnostics/profiler.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "retape/autograd/node.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/backend.h"
#include "retape/io/detail/utf8.h"
#include "retape/io/write_file.h"
#include "retape/ops/interceptor.h"

namespace retape {
namespace {

struct Event {
  std::string name;
  const char* kind;
  double start;
  double duration;
  std::string shapes;
};

class Recorder final : public detail::Shared, public Interceptor {
 public:
  explicit Recorder(const ProfilerOptions& options) : options_(options) {}

  double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double elapsed() const { return stopped_at_.value_or(now()); }
  void stop() { stopped_at_ = elapsed(); }

  TensorList forward(const OpCall& call) override {
    if (stopped_at_) return call.run(call.inputs);
    Event event{call.op.name, "forward", 0, 0, ""};
    for (const Tensor& input : call.inputs) {
      if (input.defined()) note(event, input.shape(), input.device());
    }
    TensorList results = timed(event, [&] { return call.run(call.inputs); });
    ++rows[event.name].forward_calls;
    rows[event.name].forward_time += event.duration;
    add(std::move(event));
    return results;
  }

  TensorList backward(const OpInfo& op, const Context& context,
                      FunctionRef<TensorList()> run) override {
    if (stopped_at_) return run();
    Event event{op.name, "backward", 0, 0, ""};
    for (const detail::TensorType& type : context.node().outputs) {
      note(event, type.shape(), type.device());
    }
    TensorList grads = timed(event, run);
    ++rows[event.name].backward_calls;
    rows[event.name].backward_time += event.duration;
    event.name += " backward";
    add(std::move(event));
    return grads;
  }

  void falls_back(const OpInfo& op) override {
    if (!stopped_at_) ++rows[op.name].fallbacks;
  }

  void add(Event event) {
    if (!stopped_at_ && std::ssize(events) < options_.max_events)
      events.push_back(std::move(event));
  }

  std::map<std::string, ProfileRow> rows;
  std::vector<Event> events;
  std::optional<InterceptorScope> scope{*this};

 private:
  using Clock = std::chrono::steady_clock;

  void note(Event& event, const Shape& shape, Device device) {
    event.shapes += (event.shapes.empty() ? "" : ", ") + brief(shape);
    if (!device.is_cpu() && options_.synchronize) card_ = device;
  }

  void wait() const {
    if (card_) kernels::backend(card_->type()).synchronize(card_->index());
  }

  TensorList timed(Event& event, FunctionRef<TensorList()> run) const {
    wait();
    event.start = now();
    TensorList results = run();
    wait();
    event.duration = now() - event.start;
    return results;
  }

  ProfilerOptions options_;
  Clock::time_point start_ = Clock::now();
  std::optional<double> stopped_at_;
  std::optional<Device> card_;  ///< that of the latest op that was not on the CPU
};

Recorder& as_recorder(const detail::Ref<detail::Shared>& shared) {
  return static_cast<Recorder&>(*shared);
}

double total_time(const ProfileRow& row) { return row.forward_time + row.backward_time; }

}  // namespace

Profiler::Profiler(const ProfilerOptions& options)
    : recorder_(detail::Ref<detail::Shared>::adopt(new Recorder(options))) {}

Profiler::~Profiler() { as_recorder(recorder_).scope.reset(); }

void Profiler::stop() { as_recorder(recorder_).stop(); }

std::vector<ProfileRow> Profiler::rows() const {
  std::vector<ProfileRow> rows;
  for (const auto& [op, row] : as_recorder(recorder_).rows) rows.emplace_back(row).op = op;
  std::ranges::sort(rows, std::greater(), total_time);
  return rows;
}

std::string Profiler::table(int64_t max_rows) const {
  const std::vector<ProfileRow> all = rows();
  const double elapsed = as_recorder(recorder_).elapsed();
  size_t width = 12;
  for (const ProfileRow& row : all) width = std::max(width, row.op.size());

  std::string text = fmt::format("{:{}}  {:>8}  {:>11}  {:>8}  {:>11}  {:>6}\n", "op", width,
                                 "calls", "forward ms", "calls", "backward ms", "share");
  double listed = 0;
  double unlisted = 0;
  for (int64_t n = 0; n < std::ssize(all); ++n) {
    const ProfileRow& row = all[n];
    (n < max_rows ? listed : unlisted) += total_time(row);
    if (n >= max_rows) continue;
    text += fmt::format("{:{}}  {:8}  {:11.3f}  {:8}  {:11.3f}  {:5.1f}%\n", row.op, width,
                        row.forward_calls, 1e3 * row.forward_time, row.backward_calls,
                        1e3 * row.backward_time, 100 * total_time(row) / elapsed);
  }
  const auto add_rest = [&](const char* label, double time) {
    text += fmt::format("{:{}}  {:5.1f}%\n", label, width + 46, 100 * time / elapsed);
  };
  if (std::ssize(all) > max_rows) add_rest("other ops", unlisted);
  add_rest("outside ops", elapsed - listed - unlisted);
  text += fmt::format("{:.3f} ms in all", 1e3 * elapsed);
  for (const ProfileRow& row : all) {
    if (row.fallbacks == 0) continue;
    text += fmt::format("\n{} fell back on a loop under a transform, in {} call{}", row.op,
                        row.fallbacks, row.fallbacks == 1 ? "" : "s");
  }
  return text;
}

std::string Profiler::chrome_trace() const {
  std::string events;
  for (const auto& [name, kind, start, duration, shapes] : as_recorder(recorder_).events) {
    events +=
        fmt::format(R"({}{{"name":{},"cat":"{}","ph":"X","ts":{:.3f},"dur":{:.3f},"pid":0,"tid":0,)"
                    R"("args":{{"shapes":"{}"}}}})",
                    events.empty() ? "\n" : ",\n", nlohmann::json(detail::as_utf8(name)).dump(),
                    kind, 1e6 * start, 1e6 * duration, shapes);
  }
  return R"({"traceEvents":[)" + events + "\n]}\n";
}

void Profiler::export_chrome_trace(std::string_view path) const {
  write_file(std::string(path), chrome_trace());
}

ProfileSection::ProfileSection(std::string_view name) {
  for (Interceptor* next = detail::thread_state.interceptor; next; next = next->outer()) {
    if (auto* recorder = dynamic_cast<Recorder*>(next)) {
      name_ = name;
      recorder_ = detail::Ref<detail::Shared>::share(recorder);
      start_ = recorder->now();
      return;
    }
  }
}

ProfileSection::~ProfileSection() {
  if (!recorder_) return;
  Recorder& recorder = as_recorder(recorder_);
  recorder.add({std::move(name_), "section", start_, recorder.now() - start_, ""});
}

}  // namespace retape

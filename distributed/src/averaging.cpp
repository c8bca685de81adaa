#include "averaging.h"

#include <algorithm>
#include <unordered_set>

#include "retape/autograd/history.h"
#include "retape/core/make.h"
#include "retape/distributed/detail/agreement.h"

namespace retape::detail {
namespace {

/// What a rank reports of a gradient. The greatest of all ranks' reports counts.
enum Report : int32_t { absent, present, stale };

/// The nodes behind a tensor that have more than one reference. That includes the accumulator of
/// every leaf.
std::unordered_set<const autograd::Node*> shared_nodes_behind(const Tensor& tensor) {
  const Edge root = edge_of(tensor);
  std::unordered_set<const autograd::Node*> seen;
  std::vector<const autograd::Node*> open;
  const auto visit = [&](const autograd::Node* node) {
    if (node && (node->use_count() == 1 || seen.insert(node).second)) open.push_back(node);
  };
  visit(root.node.get());
  while (!open.empty()) {
    const autograd::Node* node = open.back();
    open.pop_back();
    for (const Edge& edge : node->edges) visit(edge.node.get());
  }
  return seen;
}

}  // namespace

Averaging::Averaging(const std::vector<Tensor>& parameters, int64_t bucket_bytes)
    : parameters_(parameters), entries_(parameters.size()) {
  int64_t trained = 0;
  // Backward mostly reaches the parameters in the reverse of the order they are listed in.
  for (int64_t number = std::ssize(parameters) - 1; number >= 0; --number) {
    const Tensor& parameter = parameters[number];
    if (!parameter.requires_grad()) continue;
    int64_t bucket = std::ssize(buckets_) - 1;
    while (bucket >= 0 && !buckets_[bucket].suits(parameter)) --bucket;
    if (bucket < 0 || buckets_[bucket].bytes() >= bucket_bytes) {
      bucket = std::ssize(buckets_);
      buckets_.emplace_back();
    }
    buckets_[bucket].add(parameter, number);
    entries_[number] = {.bucket = bucket, .had_grad = parameter.grad().defined()};
    ++trained;
  }
  awaited_.resize(buckets_.size());

  std::string layout = std::to_string(parameters.size());
  for (const Bucket& bucket : buckets_) layout += bucket.layout();
  call_ = fmt::format("DataParallel::backward of {} parameters in {} buckets (layout {:x})",
                      trained, buckets_.size(), digest_of(layout));
}

void Averaging::expect_from(const Tensor& loss) {
  const auto reached = shared_nodes_behind(loss);
  for (size_t number = 0; number < entries_.size(); ++number) {
    Entry& entry = entries_[number];
    if (entry.bucket < 0 || !reached.contains(edge_of(parameters_[number]).node.get())) continue;
    entry.is_awaited = true;
    ++awaited_[entry.bucket];
    ++all_awaited_;
  }
}

void Averaging::arrived(int64_t number) {
  Entry& entry = entries_[number];
  if (entry.bucket < 0) return;
  if (entry.bucket < sent_) entry.is_stale = true;
  if (std::exchange(entry.is_awaited, false)) {
    --awaited_[entry.bucket];
    --all_awaited_;
  }
  while (sent_ < std::ssize(buckets_) && awaited_[sent_] == 0) {
    send_next();
    if (all_awaited_ > 0) ++traffic_.early_buckets;
  }
  // MPI has no thread of its own, and moves the data in these calls.
  while (done_ < sent_ && buckets_[done_].poll()) ++done_;
}

void Averaging::send_next() {
  Bucket& bucket = buckets_[sent_];
  bucket.send();
  ++sent_;
  ++traffic_.buckets;
  traffic_.bytes += bucket.bytes();
}

// A Report for each parameter, and last whether the pass has failed.
Tensor Averaging::own_report(bool has_failed) const {
  Tensor report = make_empty({std::ssize(entries_) + 1}, int32, Device());
  auto* fields = report.data_ptr<int32_t>();
  for (size_t number = 0; number < entries_.size(); ++number) {
    const Report own = parameters_[number].grad().defined() ? present : absent;
    fields[number] = entries_[number].is_stale ? stale : own;
  }
  fields[entries_.size()] = has_failed ? 1 : 0;
  return report;
}

bool Averaging::finish(bool has_failed) {
  while (sent_ < std::ssize(buckets_)) send_next();
  Transfer reports = Transfer::all_reduce(own_report(has_failed), distributed::ReduceOp::max);
  for (Bucket& bucket : buckets_) bucket.wait(call_);
  const Tensor report = reports.finish(call_);
  const int32_t* fields = report.data_ptr<int32_t>();
  if (fields[entries_.size()] != 0) return false;

  for (Bucket& bucket : buckets_) {
    const std::vector<int64_t>& numbers = bucket.numbers();
    if (std::ranges::any_of(numbers, [&](int64_t number) { return fields[number] == stale; })) {
      bucket.send();
      bucket.wait(call_);
    }
    for (int64_t position = 0; position < std::ssize(numbers); ++position) {
      const int64_t number = numbers[position];
      if (fields[number] == absent) continue;
      // A gradient that existed before the pass is overwritten in place, because the program may
      // hold a handle to it.
      bucket.assign_grad(position,
                         entries_[number].had_grad && parameters_[number].grad().defined());
    }
  }
  return true;
}

}  // namespace retape::detail

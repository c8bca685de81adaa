#include <retape/retape.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "command_line.h"

// Jobs whose time must grow no faster than their size. bench_compare runs each at two sizes.

namespace rt = retape;

namespace {

constexpr int64_t width = 64;

rt::Tensor leaf(const rt::Shape& shape) { return rt::rand(shape, {.requires_grad = true}); }

/// Sums `read(x, i)` over the steps, and runs backward.
template <class Read>
void read_all(const rt::Tensor& x, int64_t steps, Read read, bool create_graph = false) {
  rt::Tensor sum = read(x, 0);
  for (int64_t i = 1; i < steps; ++i) sum = sum + read(x, i).square();
  const rt::Tensor grad = rt::autograd::grad({sum.sum()}, {x}, {.create_graph = create_graph})[0];
  if (create_graph) grad.sum().backward();
}

void read_rows(int64_t n) {
  read_all(leaf({n, width}), n, [](const rt::Tensor& x, int64_t i) { return x(i); });
}

void read_columns(int64_t n) {
  read_all(leaf({width, n}), n, [](const rt::Tensor& x, int64_t i) { return x(rt::Slice(), i); });
}

void read_through_views(int64_t n) {
  read_all(leaf({2, width, n}), n, [](const rt::Tensor& x, int64_t i) { return x(1).t()(i); });
}

void read_by_index_tensor(int64_t n) {
  read_all(leaf({n, width}), n, [](const rt::Tensor& x, int64_t i) { return x(rt::tensor({i})); });
}

void read_rows_twice_differentiated(int64_t n) {
  read_all(leaf({n, width}), n, [](const rt::Tensor& x, int64_t i) { return x(i); }, true);
}

/// A recurrence that keeps its states along one dim of a tensor.
void write_along(int64_t dim, int64_t n) {
  const rt::Tensor rate = leaf({width});
  const rt::Tensor states = rt::ones(dim == 0 ? rt::Shape{n, width} : rt::Shape{width, n});
  for (int64_t i = 1; i < n; ++i) states.select(dim, i).copy_(states.select(dim, i - 1) + rate);
  states.sum().backward();
}

void write_by_index_tensor(int64_t n) {
  const rt::Tensor row = leaf({width});
  const rt::Tensor states = rt::ones({n, width});
  for (int64_t i = 0; i < n; ++i) states(rt::tensor({i})) = row;
  states.sum().backward();
}

void group_for_each_parameter(int64_t n) {
  rt::optim::Adam adam({leaf({4})});
  for (int64_t i = 1; i < n; ++i) {
    const rt::Tensor parameter = leaf({4});
    parameter.set_grad(rt::ones({4}));
    adam.add_param_group({parameter});
  }
  rt::optim::StepLR schedule(adam, 1);
  adam.step();
  schedule.step();
  adam.load_state_dict(adam.state_dict());
}

void index_module_list(int64_t n) {
  const rt::nn::ModuleList<rt::nn::Linear> layers(n, [] { return rt::nn::Linear(2, 2); });
  for (int64_t i = 0; i < n; ++i) layers[i](rt::ones({2}));
  layers.clone().state_dict();
}

void first_batch(int64_t n) {
  const rt::data::TensorDataset samples({rt::zeros({1}).expand({n})});
  rt::data::DataLoader loader(samples, {.batch_size = 64, .shuffle = true});
  for (const rt::data::Batch& batch : loader) {
    if (!batch.empty()) break;
  }
}

struct Job {
  const char* name;
  int64_t size;
  void (*run)(int64_t size);
};

constexpr Job jobs[] = {
    {"read.rows", 2000, read_rows},
    {"read.columns", 2000, read_columns},
    {"read.through_views", 2000, read_through_views},
    {"read.index_tensor", 2000, read_by_index_tensor},
    {"read.second_order", 2000, read_rows_twice_differentiated},
    {"write.rows", 2000, [](int64_t n) { write_along(0, n); }},
    {"write.columns", 2000, [](int64_t n) { write_along(1, n); }},
    {"write.index_tensor", 2000, write_by_index_tensor},
    {"optimizer.groups", 2000, group_for_each_parameter},
    {"module_list", 2000, index_module_list},
    {"first_batch", 1'000'000, first_batch},
};

double seconds_of(const std::string& name, int64_t size) {
  const Job* job = std::ranges::find(jobs, name, &Job::name);
  if (job == std::end(jobs)) throw cli::UsageError("no job is called " + name);
  job->run(10);  // loads the plugin
  const auto start = std::chrono::steady_clock::now();
  job->run(size);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  std::string name;
  int64_t size = 2000;
  cli::Flags flags("bench_growth", "Prints the seconds that one job takes.");
  flags.add("[JOB]", name, "without one, it lists the jobs and their usual sizes");
  flags.add("[SIZE]", size, "how large the job is");
  return flags.run(argc, argv, [&] {
    if (name.empty()) {
      for (const Job& job : jobs) fmt::print("{} {}\n", job.name, job.size);
    } else {
      fmt::print("{}\n", seconds_of(name, size));
    }
  });
}

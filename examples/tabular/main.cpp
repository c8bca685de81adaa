// Trains an MLP to predict one column of a CSV file from the others.

#include <retape/retape.h>

#include <algorithm>
#include <cmath>

#include "common/flags.h"
#include "common/outputs.h"

namespace rt = retape;

namespace {

struct Settings {
  std::string file;
  std::string target;
  bool regress = false;
  std::string columns;
  bool fill_missing = false;
  std::string delimiter;
  std::string decimal;
  std::string header = "auto";
  int64_t skip_lines = 0;
  std::string encoding;
  int64_t epochs = 50;
  int64_t batch_size = 32;
  double lr = 3e-3;
  uint64_t seed = 0;
  std::string save;
};

std::optional<char> character(const char* flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  if (text == "tab") return '\t';
  if (text.size() > 1) throw example::UsageError(fmt::format("{} takes one character", flag));
  return text[0];
}

rt::CsvOptions csv_options(const Settings& settings) {
  rt::CsvOptions options = {.dtype = rt::float64,  // until it is standardized
                            .delimiter = character("--delimiter", settings.delimiter),
                            .decimal = character("--decimal", settings.decimal),
                            .encoding = settings.encoding,
                            .keep_empty_rows = false};  // they have no target
  for (size_t start = 0, end = 0; start < settings.columns.size(); start = end + 1) {
    end = std::min(settings.columns.find(',', start), settings.columns.size());
    options.columns.push_back(settings.columns.substr(start, end - start));
  }
  if (settings.fill_missing) options.missing = NAN;
  if (settings.header != "auto") options.header = settings.header == "yes";
  if (settings.skip_lines > 0) options.skip_lines = settings.skip_lines;
  return options;
}

struct Data {
  rt::CsvTable table;
  rt::Tensor targets;  ///< class numbers, or a column of values
};

Data read_data(const Settings& settings) {
  rt::CsvOptions options = csv_options(settings);
  Data data;
  if (settings.regress) {
    rt::CsvOptions target = options;
    target.columns = {settings.target};
    target.missing.reset();
    rt::CsvTable column = rt::load_csv(settings.file, target);
    data.targets = column.values;
    if (options.columns.empty()) {
      options.columns = rt::load_csv(settings.file, options).columns;
      std::erase(options.columns, column.columns[0]);
      if (options.columns.empty()) throw std::runtime_error("the file has no other column");
    }
  } else {
    options.label = settings.target;
  }
  data.table = rt::load_csv(settings.file, options);
  if (!settings.regress) data.targets = data.table.labels;
  if (std::ranges::count(data.table.columns, settings.target) > 0) {
    throw example::UsageError("the target cannot be among --columns");
  }
  if (data.table.values.size(0) < 5 || data.table.columns.empty()) {
    throw std::runtime_error("training needs at least five rows, and a column besides the target");
  }
  if (data.table.values.isinf().any().item<bool>() || data.targets.isinf().any().item<bool>()) {
    throw std::runtime_error("the table has an infinite value");
  }
  return data;
}

/// Gives each column mean 0 and variance 1, and puts a missing value at the mean.
struct Standardizer : rt::nn::Model<Standardizer> {
  rt::Tensor mean;
  rt::Tensor scale;

  explicit Standardizer(const rt::Tensor& rows) {
    const rt::Tensor known = rows.isnan().logical_not();
    const rt::Tensor count = known.sum(0).clamp({.min = 1});
    mean = rt::where(known, rows, 0).sum(0) / count;
    const rt::Tensor deviation = (rt::where(known, rows - mean, 0).square().sum(0) / count).sqrt();
    scale = rt::where(deviation > 0, deviation, 1);
  }

  void members(rt::nn::Visitor& v) override {
    v.buffer("mean", mean);
    v.buffer("scale", scale);
  }

  rt::Tensor forward(const rt::Tensor& x) const {
    return rt::where(x.isnan(), 0, (x - mean) / scale).to(rt::float32);
  }
};

rt::Tensor train_step(rt::nn::Sequential& net, rt::optim::Adam& adam, const rt::Tensor& x,
                      const rt::Tensor& y, bool regress) {
  adam.zero_grad();
  const rt::Tensor loss = regress ? rt::mse_loss(net(x), y) : rt::cross_entropy(net(x), y);
  loss.backward();
  adam.step();
  return loss.detach();
}

void train(rt::nn::Sequential& net, const rt::Tensor& x, const rt::Tensor& y,
           const Settings& settings) {
  rt::optim::Adam adam(net.parameters(), {.lr = settings.lr});
  const auto step = rt::compile(train_step);
  for (int64_t epoch = 1; epoch <= settings.epochs; ++epoch) {
    double total = 0;
    for (const rt::Tensor& rows : rt::randperm(x.size(0)).split(settings.batch_size)) {
      const rt::Tensor loss = step(net, adam, x[rows], y[rows], settings.regress);
      total += loss.item<double>() * static_cast<double>(rows.numel());
    }
    if (epoch % std::max<int64_t>(settings.epochs / 5, 1) == 0) {
      fmt::print("epoch {}: loss {:.4f}\n", epoch, total / static_cast<double>(x.size(0)));
    }
  }
}

double share(const rt::Tensor& flags) { return flags.to(rt::float64).mean().item<double>(); }
double root_mean_square(const rt::Tensor& x) { return x.square().mean().sqrt().item<double>(); }

void run(const Settings& settings) {
  example::check_can_save(settings.save);
  rt::manual_seed(settings.seed);
  const auto [table, targets] = read_data(settings);
  const int64_t count = table.values.size(0);
  const int64_t outputs = settings.regress ? 1 : std::ssize(table.classes);
  fmt::print("{} rows, {} columns{}\n", count, table.columns.size(),
             settings.regress ? "" : fmt::format(", {} classes", outputs));

  // A fifth of the rows is held out for testing, and is not used to fit the scaling either.
  const rt::Tensor order = rt::randperm(count);
  const rt::Tensor held = order.slice(0, 0, count / 5);
  const rt::Tensor seen = order.slice(0, count / 5);
  const Standardizer inputs(table.values[seen]);
  const Standardizer target(targets[seen].to(rt::float64));
  const rt::Tensor x = inputs(table.values);
  const rt::Tensor y = settings.regress ? target(targets) : targets;

  rt::nn::Sequential net(rt::nn::Linear(x.size(1), 64), rt::relu, rt::nn::Linear(64, 64), rt::relu,
                         rt::nn::Linear(64, outputs));
  train(net, x[seen], y[seen], settings);

  const rt::NoGrad off;
  const rt::Tensor output = net(x[held]);
  if (settings.regress) {
    fmt::print("held-out RMS error {:.4g} (always guessing the mean: {:.4g})\n",
               root_mean_square((output - y[held]) * target.scale),
               root_mean_square(y[held] * target.scale));
  } else {
    const rt::Tensor commonest = rt::bincount(y[seen]).argmax();
    fmt::print("held-out accuracy {:.3f} (always guessing the commonest class: {:.3f})\n",
               share(output.argmax(1) == y[held]), share(y[held] == commonest));
  }

  if (settings.save.empty()) return;
  rt::StateDict state;
  state.merge(net.state_dict(), "net.");
  state.merge(inputs.state_dict(), "inputs.");
  if (settings.regress) state.merge(target.state_dict(), "target.");
  for (int i = 0; const auto& name : table.columns) {
    state.set_metadata(fmt::format("columns.{}", i++), name);
  }
  for (int i = 0; const auto& name : table.classes) {
    state.set_metadata(fmt::format("classes.{}", i++), name);
  }
  rt::save(state, settings.save);
}

}  // namespace

int main(int argc, char** argv) {
  Settings s;
  example::Flags flags("tabular", "Trains an MLP to predict one column of a CSV file.");
  flags.add("FILE", s.file, "the table");
  flags.add("TARGET", s.target, "the column to predict: its name, or without a header its number");
  flags.add("--regress", s.regress, "the target is a quantity rather than a class");
  flags.add("--columns A,B", s.columns, "the columns to predict from, if not all others");
  flags.add("--fill-missing", s.fill_missing, "take a column's mean for a missing value");
  flags.add("--delimiter C", s.delimiter, "a character or `tab`, if the file leaves it in doubt");
  flags.add("--decimal C", s.decimal, "the decimal mark, likewise");
  flags.add_choice("--header auto|yes|no", s.header, "whether a line names the columns");
  flags.add("--skip-lines N", s.skip_lines, "the lines above the table, if not found by itself", 0);
  flags.add("--encoding NAME", s.encoding, "such as cp1252, for text that is not Unicode");
  flags.add("--epochs N", s.epochs, "passes over the data");
  flags.add("--batch-size N", s.batch_size, "rows in a step");
  flags.add("--lr RATE", s.lr, "Adam's learning rate");
  flags.add("--seed N", s.seed, "for the split, the weights and the order");
  flags.add("--save FILE", s.save, "write the weights, the scaling and the names to a new file");
  return flags.run(argc, argv, [&] { run(s); });
}

// A graph attention net finds the communities of a generated graph, from the labels of a few nodes.
// A node's own features are too noisy to tell its community, so it has to listen to its neighbours.

#include <retape/retape.h>

#include "common/flags.h"

namespace rt = retape;
namespace nn = rt::nn;

namespace {

constexpr int64_t nodes = 600;
constexpr int64_t labelled = 120;
constexpr int64_t communities = 4;
constexpr int64_t feature_count = 16;

/// Each edge leads from its entry in `from` to that in `to`.
struct Graph {
  explicit Graph(rt::Device device) {
    const rt::RandomOptions there{.device = device};
    const rt::Tensor all = rt::arange(nodes, {.device = device});
    labels = all % communities;
    features = 1.2 * rt::one_hot(labels, feature_count) + rt::randn({nodes, feature_count}, there);

    // Most edges stay within a community. Each goes both ways, and each node has one to itself.
    const rt::Tensor a = all.repeat(5);
    const rt::Tensor anyone = rt::randint(0, nodes, a.shape(), there);
    const rt::Tensor fellow = anyone - anyone % communities + a % communities;
    const rt::Tensor b = rt::where(rt::rand(a.shape(), there) < 0.7, fellow, anyone);
    from = rt::cat({a, b, all});
    to = rt::cat({b, a, all});
  }

  rt::Tensor labels;
  rt::Tensor features;
  rt::Tensor from;
  rt::Tensor to;
};

/// Reduces the rows of the edges that lead to each node.
rt::Tensor at_nodes(const Graph& graph, const rt::Tensor& rows, rt::Reduce reduce) {
  const rt::Tensor index = graph.to.unsqueeze(1).expand_as(rows);
  return rows.new_zeros({nodes, rows.size(1)})
      .scatter_reduce(0, index, rows, reduce, {.include_self = false});
}

/// A softmax over the edges that lead to each node.
rt::Tensor edge_softmax(const Graph& graph, const rt::Tensor& scores) {
  const rt::Tensor top = at_nodes(graph, scores.detach(), rt::Reduce::amax);
  const rt::Tensor weights = (scores - top[graph.to]).exp();
  return weights / at_nodes(graph, weights, rt::Reduce::sum)[graph.to];
}

struct GraphAttention : nn::Model<GraphAttention> {
  GraphAttention(int64_t in, int64_t heads, int64_t width)
      : message(in, heads * width),
        as_sender((0.1 * rt::randn({heads, width})).requires_grad_()),
        as_receiver((0.1 * rt::randn({heads, width})).requires_grad_()) {}

  void members(nn::Visitor& v) override {
    v("message", message);
    v("as_sender", as_sender);
    v("as_receiver", as_receiver);
  }

  rt::Tensor forward(const Graph& graph, const rt::Tensor& x) const {
    const rt::Tensor messages = message(x).unflatten(1, as_sender.shape());
    const rt::Tensor scores =
        (messages * as_sender).sum(2)[graph.from] + (messages * as_receiver).sum(2)[graph.to];
    const rt::Tensor attention = edge_softmax(graph, rt::leaky_relu(scores, {0.2}));
    const rt::Tensor heard = attention.unsqueeze(2) * messages[graph.from];
    return at_nodes(graph, heard.flatten(1), rt::Reduce::sum);
  }

  nn::Linear message;
  rt::Tensor as_sender;
  rt::Tensor as_receiver;
};

struct Gat : nn::Model<Gat> {
  GraphAttention first{feature_count, 4, 4};
  GraphAttention second{4 * 4, 1, communities};

  void members(nn::Visitor& v) override {
    v("first", first);
    v("second", second);
  }

  rt::Tensor forward(const Graph& graph) const {
    return second(graph, rt::elu(first(graph, graph.features)));
  }
};

/// The share of the nodes without a label whose community has the highest score.
double accuracy(const Graph& graph, const rt::Tensor& scores) {
  const rt::Tensor is_right = scores.argmax(1) == graph.labels;
  return is_right.slice(0, labelled).to(rt::float64).mean().item<double>();
}

void learn(int64_t steps, double target, rt::Device device) {
  const Graph graph(device);
  Gat net;
  net.to(device);
  rt::optim::Adam adam(net.parameters(), {.lr = 0.01, .weight_decay = 0.01});
  for (int64_t n = 1; n <= steps; ++n) {
    adam.zero_grad();
    const rt::Tensor loss =
        rt::cross_entropy(net(graph).slice(0, 0, labelled), graph.labels.slice(0, 0, labelled));
    loss.backward();
    adam.step();
    if (n % 20 == 0) fmt::print("step {}: loss {:.3f}\n", n, loss.item<double>());
  }

  const rt::NoGrad off;
  const double found = accuracy(graph, net(graph));
  fmt::print("accuracy on the other nodes: {:.3f}, and from their own features alone: {:.3f}\n",
             found, accuracy(graph, graph.features.slice(1, 0, communities)));
  RETAPE_CHECK(found >= target, Error, "that is below the target of {}", target);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 100;
  double target = 0.9;
  uint64_t seed = 0;
  rt::Device device;
  example::Flags flags("gat", "Finds a graph's communities, with attention over its edges.");
  flags.add("--steps N", steps, "steps of the optimiser, each on the whole graph");
  flags.add("--target X", target, "the lowest accuracy that counts as learnt");
  flags.add("--seed N", seed, "decides the graph and the first weights");
  flags.add("--device NAME", device, "where to train");
  return flags.run(argc, argv, [&] {
    rt::manual_seed(seed);
    learn(steps, target, device);
  });
}

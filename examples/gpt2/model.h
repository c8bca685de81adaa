#pragma once

#include <retape/retape.h>

// GPT-2, for one text at a time. The members have the names of Hugging Face's checkpoints.

namespace rt = retape;

/// A linear layer whose weight is stored as (in, out).
struct Projection : rt::nn::Model<Projection> {
  rt::Tensor weight;
  rt::Tensor bias;

  Projection(int64_t in, int64_t out) : weight(rt::zeros({in, out})), bias(rt::zeros({out})) {}
  void members(rt::nn::Visitor& v) override {
    v("weight", weight);
    v("bias", bias);
  }
  rt::Tensor forward(const rt::Tensor& x) const { return rt::addmm(bias, x, weight); }
};

/// It keeps the keys and values so far, so that each further token costs one position's work.
struct Attention : rt::nn::Model<Attention> {
  static constexpr int64_t head_size = 64;
  Projection c_attn;
  Projection c_proj;
  rt::Tensor past;  ///< (keys and values, heads, positions, head_size)

  explicit Attention(int64_t width) : c_attn(width, 3 * width), c_proj(width, width) {}
  void members(rt::nn::Visitor& v) override {
    v("c_attn", c_attn);
    v("c_proj", c_proj);
  }

  rt::Tensor forward(const rt::Tensor& x) {
    const int64_t count = x.size(0);
    const rt::Tensor qkv = c_attn(x).view({count, 3, -1, head_size}).permute({1, 2, 0, 3});
    past = past.defined() ? rt::cat({past, qkv.slice(0, 1)}, 2) : qkv.slice(0, 1);
    const int64_t known = past.size(2);
    const rt::Tensor earlier = x.new_ones({count, known}, {.dtype = rt::bool_}).tril(known - count);
    const rt::Tensor heads =
        rt::scaled_dot_product_attention(qkv[0], past[0], past[1], {.attn_mask = earlier});
    return c_proj(heads.transpose(0, 1).flatten(1));
  }
};

struct Mlp : rt::nn::Model<Mlp> {
  Projection c_fc;
  Projection c_proj;

  explicit Mlp(int64_t width) : c_fc(width, 4 * width), c_proj(4 * width, width) {}
  void members(rt::nn::Visitor& v) override {
    v("c_fc", c_fc);
    v("c_proj", c_proj);
  }
  rt::Tensor forward(const rt::Tensor& x) const {
    return c_proj(rt::gelu(c_fc(x), {.approximate = rt::GeluApproximation::tanh}));
  }
};

struct Block : rt::nn::Model<Block> {
  rt::nn::LayerNorm ln_1;
  Attention attn;
  rt::nn::LayerNorm ln_2;
  Mlp mlp;

  explicit Block(int64_t width) : ln_1(width), attn(width), ln_2(width), mlp(width) {}
  void members(rt::nn::Visitor& v) override {
    v("ln_1", ln_1);
    v("attn", attn);
    v("ln_2", ln_2);
    v("mlp", mlp);
  }
  rt::Tensor forward(const rt::Tensor& x) {
    const rt::Tensor attended = x + attn(ln_1(x));
    return attended + mlp(ln_2(attended));
  }
};

struct Gpt2 : rt::nn::Model<Gpt2> {
  rt::nn::Embedding wte;
  rt::nn::Embedding wpe;
  rt::nn::ModuleList<Block> h;
  rt::nn::LayerNorm ln_f;
  int64_t position = 0;

  Gpt2(int64_t vocabulary, int64_t context, int64_t width, int64_t layers)
      : wte(vocabulary, width),
        wpe(context, width),
        h(layers, [=] { return Block(width); }),
        ln_f(width) {}
  void members(rt::nn::Visitor& v) override {
    v("wte", wte);
    v("wpe", wpe);
    v("h", h);
    v("ln_f", ln_f);
  }

  int64_t context() const { return wpe.weight.size(0); }

  /// Takes the text's next tokens, and gives the logits of the token after each.
  rt::Tensor forward(const rt::Tensor& tokens) {
    rt::Tensor x = wte(tokens) + wpe.weight.narrow(0, position, tokens.numel());
    position += tokens.numel();
    for (Block& block : h) x = block(x);
    return rt::linear(ln_f(x), wte.weight);
  }
};

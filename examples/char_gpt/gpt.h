#pragma once

#include <retape/retape.h>

namespace rt = retape;
namespace nn = retape::nn;

inline constexpr int64_t head_width = 32;
inline constexpr double dropout = 0.1;

/// Attention and then an MLP, each on a normed input and added to it.
struct Block : nn::Model<Block> {
  explicit Block(int64_t width)
      : norm(width),
        query_key_value(width, 3 * width),
        mix(nn::Linear(width, width), nn::Dropout(dropout)),
        mlp(nn::LayerNorm(width), nn::Linear(width, 4 * width), nn::GELU(),
            nn::Linear(4 * width, width), nn::Dropout(dropout)) {}

  void members(nn::Visitor& v) override {
    v("norm", norm);
    v("query_key_value", query_key_value);
    v("mix", mix);
    v("mlp", mlp);
  }

  rt::Tensor forward(const rt::Tensor& x) const {
    // Each of the three is (batch, heads, positions, head_width).
    const std::vector<rt::Tensor> qkv = query_key_value(norm(x))
                                            .unflatten(2, {3, -1, head_width})
                                            .permute({2, 0, 3, 1, 4})
                                            .unbind();
    const rt::Tensor heads =
        rt::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {.is_causal = true});
    const rt::Tensor attended = x + mix(heads.transpose(1, 2).flatten(2));
    return attended + mlp(attended);
  }

  nn::LayerNorm norm;
  nn::Linear query_key_value;
  nn::Sequential mix;
  nn::Sequential mlp;
};

/// From (batch, positions) of characters, the logits of the character after each.
struct Gpt : nn::Model<Gpt> {
  Gpt(int64_t characters, int64_t context, int64_t width, int64_t layers)
      : embedding(characters, width),
        positions(rt::empty({context, width}, {.requires_grad = true})),
        blocks(layers, [&] { return Block(width); }),
        head(nn::LayerNorm(width), nn::Linear(width, characters)) {
    nn::init::normal_(embedding.weight, 0, 0.1);
    nn::init::normal_(positions, 0, 0.1);
  }

  void members(nn::Visitor& v) override {
    v("embedding", embedding);
    v("positions", positions);
    v("blocks", blocks);
    v("head", head);
  }

  rt::Tensor forward(const rt::Tensor& text) const {
    rt::Tensor x = embedding(text) + positions.narrow(0, 0, text.size(1));
    for (const Block& block : blocks) x = block(x);
    return head(x);
  }

  nn::Embedding embedding;
  rt::Tensor positions;
  nn::ModuleList<Block> blocks;
  nn::Sequential head;
};

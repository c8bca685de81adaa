#pragma once

#include "arguments.h"

namespace retape::gpu {

/// A thread holds a packet and two offsets of each, which must fit its 255 registers.
inline constexpr int max_chain_operands = 32;
inline constexpr int max_chain_numbers = 64;

struct ChainArguments {
  Walk<max_chain_operands, packet_map_dims, int> walk;  ///< its strides count elements
  Constant constants[max_chain_numbers];
};

}  // namespace retape::gpu

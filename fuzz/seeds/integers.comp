#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 8) in;
struct Item { uint bits; f16vec2 pair; int64_t wide; };
layout(binding = 0) buffer Items { Item items[]; };
shared uint total;

void main() {
    uint at = gl_GlobalInvocationID.x;
    Item item = items[at];
    uint bytes[2] = uint[](item.bits >> 8 & 255u, bitfieldExtract(item.bits, 16, 8));
    atomicAdd(total, bytes[at & 1u] % 3u);
    barrier();
    item.pair = f16vec2(item.pair.x * 2.0hf, item.pair.y * float16_t(uint8_t(total)));
    item.wide = (item.wide << at) + floatBitsToInt(unpackHalf2x16(item.bits).x);
    items[at] = item;
}

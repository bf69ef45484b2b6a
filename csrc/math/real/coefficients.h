// Written by tools/fit_coefficients.py, which defines each array. Lowest power first.
// clang-format off
#pragma once

namespace myops {

template <class T>
struct Fit;

template <>
struct Fit<float> {
  static constexpr float kLn2[] = {0x1.62e43p-1f, -0x1.05c61p-29f};
  static constexpr float kLog2OfE[] = {0x1.715476p+0f, 0x1.4ae0cp-26f};
  static constexpr float kLog10OfE[] = {0x1.bcb7b2p-2f, -0x1.5b235ep-27f};
  static constexpr float kLog10Of2[] = {0x1.344136p-2f, -0x1.ec10cp-27f};
  static constexpr float kHalfPi[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  // error 2^-28.0
  static constexpr float kExp[] = {0x1.fffff8p-2f, 0x1.55548ep-3f, 0x1.555b9ap-5f, 0x1.123bfp-7f, 0x1.684fe4p-10f};
  // error 2^-30.0
  static constexpr float kExpm1[] = {0x1.555554p-3f, 0x1.5554fp-5f, 0x1.111308p-7f, 0x1.6d4388p-10f, 0x1.9e0812p-13f};
  // error 2^-34.1
  static constexpr float kSinh[] = {0x1.555556p-3f, 0x1.110fep-7f, 0x1.a293aep-13f};
  // error 2^-32.2
  static constexpr float kCosh[] = {0x1p-1f, 0x1.5554e4p-5f, 0x1.6d5168p-10f};
  // error 2^-30.2
  static constexpr float kAtanh[] = {0x1.55557ap-2f, 0x1.995ecap-3f, 0x1.31e2cep-3f};
  // error 2^-27.6
  static constexpr float kSin[] = {-0x1.555542p-3f, 0x1.11061ep-7f, -0x1.98e984p-13f};
  // error 2^-32.6
  static constexpr float kCos[] = {0x1.555548p-5f, -0x1.6c0b04p-10f, 0x1.99989cp-16f};
  // error 2^-30.5
  static constexpr float kTan[] = {0x1.55556ap-2f, 0x1.10f9eep-3f, 0x1.c8db1p-5f};
  // error 2^-27.6
  static constexpr float kAsin[] = {0x1.5555c8p-3f, 0x1.330246p-4f, 0x1.747212p-5f, 0x1.8caecep-6f, 0x1.58f46p-5f};
  // error 2^-29.2
  static constexpr float kAtan[] = {-0x1.555534p-2f, 0x1.998006p-3f, -0x1.2175c6p-3f, 0x1.789fc8p-4f};
  // error 2^-32.4
  static constexpr float kExpOfEighth[] = {0x1p+0f, 0x1p-1f, 0x1.555c86p-3f, 0x1.555a44p-5f};
  // error 2^-29.2
  static constexpr float kExpOfSixteenth[] = {0x1p+0f, 0x1.000224p-1f, 0x1.555722p-3f};
  // error 2^-27.7
  static constexpr float kLogNear1[] = {0x1p+0f, -0x1.b99006p-29f, -0x1.ffffecp-2f, 0x1.5558ecp-2f, -0x1.007c0ep-2f, 0x1.8c3378p-3f};
  // error 2^-27.7
  static constexpr float kLog2Near1[] = {0x1.715476p+0f, 0x1.f67eeep-27f, -0x1.715468p-1f, 0x1.ec75cep-2f, -0x1.7206fap-2f, 0x1.1dc58p-2f};
  // error 2^-27.7
  static constexpr float kLog10Near1[] = {0x1.bcb7b2p-2f, -0x1.8b1488p-27f, -0x1.bcb7ap-3f, 0x1.287d96p-3f, -0x1.bd8eeep-4f, 0x1.581bf6p-4f};
  static constexpr float kNormalStep = 0.1875;
  static constexpr float kNormalOfSteps[32][7] = {
      {0x1p-1f, -0x1.988454p-2f, 0x1.39f824p-26f, 0x1.105c7cp-4f, -0x1.bd626cp-18f, -0x1.513e92p-7f, 0x1.1a2074p-11f},
      {0x1.b3d97cp-2f, -0x1.91661p-2f, 0x1.2cf464p-5f, 0x1.0231ap-4f, -0x1.a7d3f2p-8f, -0x1.2bf886p-7f, -0x1.57d066p-3f},
      {0x1.6a527ap-2f, -0x1.7cc794p-2f, 0x1.1d879ap-4f, 0x1.b444d4p-5f, -0x1.bc734p-7f, -0x1.9eced8p-8f, -0x1.8fe43p-3f},
      {0x1.25c5e4p-2f, -0x1.5cbdcp-2f, 0x1.88522p-4f, 0x1.3dd8bcp-5f, -0x1.5313ep-6f, -0x1.a97046p-9f, -0x1.677e1ep-5f},
      {0x1.d022p-3f, -0x1.345d5ep-2f, 0x1.ce8e6ap-4f, 0x1.67ac08p-6f, -0x1.8015d8p-6f, 0x1.2cff26p-11f, 0x1.22e094p-5f},
      {0x1.64dd8ep-3f, -0x1.073e62p-2f, 0x1.ed9992p-4f, 0x1.5410a8p-8f, -0x1.6d476cp-6f, 0x1.9dc712p-9f, 0x1.11a44cp-4f},
      {0x1.0ad7dap-3f, -0x1.b1ec62p-3f, 0x1.e82a5cp-4f, -0x1.335cc6p-7f, -0x1.1bbbaap-6f, 0x1.59aad6p-8f, 0x1.dd197cp-8f},
      {0x1.83cab6p-4f, -0x1.594762p-3f, 0x1.c52e92p-4f, -0x1.4cb2bcp-6f, -0x1.881d1p-7f, 0x1.9433cap-8f, 0x1.985a88p-7f},
      {0x1.11a46ep-4f, -0x1.094086p-3f, 0x1.8ddf2ap-4f, -0x1.ba0f8cp-6f, -0x1.7724f4p-8f, 0x1.77c8fp-8f, -0x1.790ac2p-6f},
      {0x1.76d04ep-5f, -0x1.8977c8p-4f, 0x1.4bfdbp-4f, -0x1.e4ae12p-6f, -0x1.303ecap-10f, 0x1.3f21fp-8f, 0x1.d98b9p-8f},
      {0x1.f20394p-6f, -0x1.19bfa4p-4f, 0x1.08247cp-4f, -0x1.d8802ep-6f, 0x1.53bd8ep-9f, 0x1.a4f53cp-9f, 0x1.4f6f7ep-7f},
      {0x1.40cccep-6f, -0x1.858fbcp-5f, 0x1.91bb56p-5f, -0x1.a68b06p-6f, 0x1.5635f2p-8f, 0x1.da8adep-10f, -0x1.f447d8p-8f},
      {0x1.90925p-7f, -0x1.0402ep-5f, 0x1.24827ap-5f, -0x1.6018c4p-6f, 0x1.9785f4p-8f, 0x1.dd7dbep-12f, -0x1.97b3cep-8f},
      {0x1.e49cecp-8f, -0x1.4f18bcp-6f, 0x1.9865e6p-6f, -0x1.13f87ep-6f, 0x1.913f64p-8f, -0x1.ec6724p-12f, -0x1.75038cp-10f},
      {0x1.1bee6cp-8f, -0x1.a0f22cp-7f, 0x1.119ef4p-6f, -0x1.99586p-7f, 0x1.62c02p-8f, -0x1.fb069ep-11f, -0x1.9c448ap-13f},
      {0x1.42297ap-9f, -0x1.f4dda6p-8f, 0x1.602c22p-7f, -0x1.206c1p-7f, 0x1.1fb35ap-8f, -0x1.2db2dap-10f, 0x1.d50ed8p-12f},
      {0x1.61de2p-10f, -0x1.227214p-8f, 0x1.b3aac4p-8f, -0x1.8342cep-8f, 0x1.b448b4p-9f, -0x1.2230c4p-10f, -0x1.91df3cp-13f},
      {0x1.7832e6p-11f, -0x1.4536f4p-9f, 0x1.032784p-8f, -0x1.f07f4ep-9f, 0x1.35baa2p-9f, -0x1.ec65ep-11f, -0x1.554672p-15f},
      {0x1.8301bep-12f, -0x1.5f90f6p-10f, 0x1.28a26ap-9f, -0x1.306b18p-9f, 0x1.9ea89ep-10f, -0x1.78abf2p-11f, 0x1.e78d74p-13f},
      {0x1.812f0ep-13f, -0x1.6eec8cp-11f, 0x1.46cacep-10f, -0x1.657ce4p-10f, 0x1.07ceep-10f, -0x1.0d057ep-11f, 0x1.9fdbf8p-13f},
      {0x1.72d956p-14f, -0x1.71b92ep-12f, 0x1.5a9db8p-11f, -0x1.9275fep-11f, 0x1.3f7314p-11f, -0x1.669cep-12f, 0x1.2a7856p-13f},
      {0x1.595676p-15f, -0x1.67aca4p-13f, 0x1.620dd4p-12f, -0x1.b2b944p-12f, 0x1.7107f4p-12f, -0x1.c330c2p-13f, 0x1.6d8b9ep-14f},
      {0x1.36feaep-16f, -0x1.51cfa6p-14f, 0x1.5c5e7ap-13f, -0x1.c2da4ep-13f, 0x1.969748p-13f, -0x1.0ca54ep-13f, 0x1.293a3cp-14f},
      {0x1.0ed0e2p-17f, -0x1.3250fep-15f, 0x1.4a3f38p-14f, -0x1.c133eap-14f, 0x1.ad5c02p-14f, -0x1.2f961cp-14f, 0x1.32eaa6p-15f},
      {0x1.c80728p-19f, -0x1.0c29a6p-16f, 0x1.2daf08p-15f, -0x1.ae2c14p-15f, 0x1.b183eap-15f, -0x1.4704bp-15f, 0x1.88eb7p-16f},
      {0x1.733238p-20f, -0x1.c54d7ep-18f, 0x1.099b7ep-16f, -0x1.8c1daap-16f, 0x1.a3dc92p-16f, -0x1.4fd936p-16f, 0x1.a4a562p-17f},
      {0x1.24149ap-21f, -0x1.71e57ap-19f, 0x1.c2cf96p-18f, -0x1.5edd1ep-17f, 0x1.8617dap-17f, -0x1.496a5p-17f, 0x1.a867bep-18f},
      {0x1.bc4ed8p-23f, -0x1.2368d6p-20f, 0x1.70d0cep-19f, -0x1.2b0978p-18f, 0x1.5bb08cp-18f, -0x1.351a54p-18f, 0x1.b16bcp-19f},
      {0x1.46a16cp-24f, -0x1.bb4a9p-22f, 0x1.22e912p-20f, -0x1.ea9b4ap-20f, 0x1.29ab94p-19f, -0x1.159a6p-19f, 0x1.9b079ep-20f},
      {0x1.d02498p-26f, -0x1.4584e4p-23f, 0x1.ba8096p-22f, -0x1.83706cp-21f, 0x1.e9d912p-21f, -0x1.de0e32p-21f, 0x1.6b9086p-21f},
      {0x1.3eb346p-27f, -0x1.cd8eaap-25f, 0x1.44880cp-23f, -0x1.269eb6p-22f, 0x1.8366e4p-22f, -0x1.8aa18ap-22f, 0x1.3444dcp-22f},
      {0x1.a6f212p-29f, -0x1.3beb6cp-26f, 0x1.cb1202p-25f, -0x1.af89ap-24f, 0x1.267324p-23f, -0x1.38a51ep-23f, 0x1.040832p-23f},
  };
  static constexpr float kShortErf[8][11] = {
      {0, 0, 0, 0x1.06eba8p-3f, 0x1.d03fbcp-24f, -0x1.812836p-2f, 0x1.c11936p-15f, 0x1.cc6a22p-4f, 0x1.072bdep-9f, -0x1.0881dep-5f, 0x1.06f0bp-7f},
      {0x1.cp-2f, 0x1.db081cp-2f, 0x1.cdc548p-27f, 0x1.dd167cp-1f, -0x1.a173bp-2f, -0x1.889348p-3f, 0x1.6c544ep-3f, 0x1.4d4a06p-6f, -0x1.4f6c26p-4f, 0x1.9b4d66p-1f, 0x1.0130cp+2f},
      {0x1.4p-1f, 0x1.3f196ep-1f, -0x1.978766p-28f, 0x1.86e96ap-1f, -0x1.e8a3cp-2f, -0x1.c82236p-5f, 0x1.69590ep-3f, -0x1.b1c92ap-6f, -0x1.404852p-5f, -0x1.1afbe8p-6f, -0x1.166ba2p-4f},
      {0x1.cp-1f, 0x1.91724ap-1f, -0x1.5c8e08p-26f, 0x1.0cab62p-1f, -0x1.d62becp-2f, 0x1.7c9cbap-4f, 0x1.cc634ep-4f, -0x1.12ffb8p-4f, -0x1.5ca2bap-7f, 0x1.0558acp-6f, 0x1.a16b8ep-8f},
      {0x1.4p+0f, 0x1.d8865ep-1f, -0x1.9d508p-27f, 0x1.e4653p-3f, -0x1.2ebf3ep-2f, 0x1.571ceap-3f, -0x1.93a4ecp-8f, -0x1.827db8p-5f, 0x1.5cd7a2p-6f, 0x1.e2c3c8p-9f, -0x1.6c0246p-8f},
      {0x1.cp+0f, 0x1.f92d08p-1f, -0x1.00e552p-26f, 0x1.b0553p-5f, -0x1.7a4a8ap-4f, 0x1.7148dcp-4f, -0x1.8a0dd4p-5f, 0x1.b1c578p-8f, 0x1.25d3ecp-7f, -0x1.850794p-8f, 0x1.5a458cp-11f},
      {0x1.4p+1f, 0x1.ffcaa8p-1f, 0x1.e9937ep-26f, 0x1.1d843ap-9f, -0x1.64e432p-8f, 0x1.118e7ap-7f, -0x1.1a8354p-7f, 0x1.929d1p-8f, -0x1.700386p-9f, 0x1.a6974cp-12f, 0x1.404b0ep-12f},
      {0x1.cp+1f, 0x1.ffffe8p-1f, -0x1.de5534p-26f, 0x1.6a34dp-18f, -0x1.3d091p-16f, 0x1.63c0fep-15f, -0x1.1c399ep-14f, 0x1.519044p-14f, -0x1.43b69ap-14f, 0x1.188f5ep-14f, -0x1.363148p-15f},
  };
  static constexpr float kShortLogErfcx[8][12] = {
      {0x1p-2f, -0x1.0b2d4p-2f, -0x1.cf123ap-31f, -0x1.edf61ap-1f, -0x1.7f26e4p-26f, 0x1.2c760ap-2f, -0x1.57ec06p-4f, 0x1.28b66ep-6f, -0x1.a58e42p-10f, -0x1.a1568p-11f, 0x1.cfaaa6p-12f, 0x1.8de766p-14f},
      {0x1.8p-1f, -0x1.5bd606p-1f, -0x1.1a5b12p-26f, -0x1.73a5b6p-1f, -0x1.442686p-26f, 0x1.898522p-3f, -0x1.b15b5p-5f, 0x1.a053dap-7f, -0x1.299cc4p-9f, 0x1.2057aep-13f, 0x1.c72a4p-14f, -0x1.e3f33cp-14f},
      {0x1.8p+0f, -0x1.226e12p+0f, -0x1.ac6732p-25f, -0x1.04818ap-1f, 0x1.565cdep-29f, 0x1.b7bec6p-4f, -0x1.a71a38p-6f, 0x1.89a82cp-8f, -0x1.49a416p-10f, 0x1.c54156p-13f, -0x1.61d4dcp-16f, -0x1.b65c58p-19f},
      {0x1.4p+1f, -0x1.8e8b72p+0f, -0x1.a46ec8p-28f, -0x1.692524p-2f, -0x1.1a9cf6p-27f, 0x1.cb9f5ep-5f, -0x1.63cc2p-7f, 0x1.1bd5ecp-9f, -0x1.b95cfcp-12f, 0x1.42a65cp-14f, -0x1.aedf8p-17f, 0x1.07ffaep-19f},
      {0x1p+2f, -0x1.fcdf0ap+0f, -0x1.a21eep-28f, -0x1.e41992p-3f, 0x1.72995p-28f, 0x1.b31578p-6f, -0x1.f12d7ap-9f, 0x1.3136dcp-11f, -0x1.7d7856p-14f, 0x1.da287p-17f, -0x1.2d878ep-19f, 0x1.5dbca8p-22f},
      {0x1.8p+2f, -0x1.3053ecp+1f, -0x1.5b3aecp-24f, -0x1.4c734cp-3f, 0x1.a1105cp-28f, 0x1.a5088ep-7f, -0x1.5af7d2p-10f, 0x1.3a1ebap-13f, -0x1.282958p-16f, 0x1.1c5fa2p-19f, -0x1.1a8b1p-22f, 0x1.06776cp-25f},
      {0x1.2p+3f, -0x1.634926p+1f, -0x1.1ced4ap-24f, -0x1.c1a88cp-4f, 0x1.0cb80ap-29f, 0x1.8648f4p-8f, -0x1.be79c8p-12f, 0x1.1c078cp-15f, -0x1.7c6b6p-19f, 0x1.0697ccp-22f, -0x1.8d7d98p-26f, 0x1.1d2e2ap-29f},
      {0x1.ap+3f, -0x1.91f3c2p+1f, 0x1.79ed38p-24f, -0x1.393d54p-4f, 0x1.25638ap-29f, 0x1.7d116p-9f, -0x1.334a28p-13f, 0x1.1530a8p-17f, -0x1.09104cp-21f, 0x1.062108p-25f, -0x1.14925ap-29f, 0x1.2cd746p-33f},
  };
  static constexpr float kErfFirstPiece = 0.25;
  static constexpr float kExp2OfEighths[8][2] = {
      {0x1p+0f, 0},
      {0x1.172b84p+0f, -0x1.9c0c22p-27f},
      {0x1.306fep+0f, 0x1.125002p-25f},
      {0x1.4bfdaep+0f, -0x1.0a355p-25f},
      {0x1.6a09e6p+0f, 0x1.26055cp-26f},
      {0x1.8ace54p+0f, 0x1.67a1cap-28f},
      {0x1.ae89fap+0f, -0x1.f9c304p-27f},
      {0x1.d5818ep+0f, -0x1.a5217cp-28f},
  };
  static constexpr float kExp2OfSixteenths[16][2] = {
      {0x1p+0f, 0},
      {0x1.0b5586p+0f, 0x1.8d96d4p-25f},
      {0x1.172b84p+0f, -0x1.9c0c22p-27f},
      {0x1.2387a6p+0f, 0x1.964904p-25f},
      {0x1.306fep+0f, 0x1.125002p-25f},
      {0x1.3dea64p+0f, 0x1.370be4p-25f},
      {0x1.4bfdaep+0f, -0x1.0a355p-25f},
      {0x1.5ab07ep+0f, -0x1.00d8acp-27f},
      {0x1.6a09e6p+0f, 0x1.26055cp-26f},
      {0x1.7a1148p+0f, -0x1.05cb44p-25f},
      {0x1.8ace54p+0f, 0x1.67a1cap-28f},
      {0x1.9c4918p+0f, 0x1.a3b5e4p-28f},
      {0x1.ae89fap+0f, -0x1.f9c304p-27f},
      {0x1.c199bep+0f, -0x1.6961b4p-28f},
      {0x1.d5818ep+0f, -0x1.a5217cp-28f},
      {0x1.ea4afap+0f, 0x1.61428ep-28f},
  };
  static constexpr float kLogOfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.934p-4f, -0x1.43454ep-17f},
      {0x1.cp-1f, 0x1.118p-3f, -0x1.c5f76p-17f},
      {0x1.ap-1f, 0x1.a94p-3f, -0x1.2c3752p-19f},
      {0x1.9p-1f, 0x1.f99p-3f, 0x1.c6cb3cp-19f},
      {0x1.8p-1f, 0x1.2698p-2f, -0x1.deecb2p-18f},
      {0x1.7p-1f, 0x1.5228p-2f, 0x1.7039c6p-17f},
      {0x1.6p-1f, 0x1.7fbp-2f, -0x1.7109fap-20f},
      {0x1.5p-1f, 0x1.af5p-2f, 0x1.4a9246p-17f},
      {0x1.4p-1f, 0x1.e148p-2f, 0x1.4344e4p-19f},
      {0x1.3p-1f, 0x1.0ae8p-1f, -0x1.23a5f6p-18f},
      {0x1.3p-1f, 0x1.0ae8p-1f, -0x1.23a5f6p-18f},
      {0x1.2p-1f, 0x1.2698p-1f, -0x1.deecb2p-17f},
      {0x1.1p-1f, 0x1.43d8p-1f, 0x1.ff2f92p-17f},
      {0x1.1p-1f, 0x1.43d8p-1f, 0x1.ff2f92p-17f},
      {0x1p-1f, 0x1.62e4p-1f, 0x1.7f7d1cp-20f},
  };
  static constexpr float kLog2OfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.22ep-3f, -0x1.48f554p-17f},
      {0x1.cp-1f, 0x1.8a9p-3f, -0x1.9fd502p-17f},
      {0x1.ap-1f, 0x1.32cp-2f, -0x1.1c8f12p-22f},
      {0x1.9p-1f, 0x1.6cbp-2f, 0x1.ed0cbap-19f},
      {0x1.8p-1f, 0x1.a9p-2f, -0x1.a39fbep-20f},
      {0x1.7p-1f, 0x1.e7ep-2f, -0x1.40358ep-19f},
      {0x1.6p-1f, 0x1.14c4p-1f, 0x1.60fe68p-17f},
      {0x1.5p-1f, 0x1.3724p-1f, -0x1.d448f8p-17f},
      {0x1.4p-1f, 0x1.5b2cp-1f, 0x1.ed0cbap-20f},
      {0x1.3p-1f, 0x1.811p-1f, -0x1.6b9026p-19f},
      {0x1.3p-1f, 0x1.811p-1f, -0x1.6b9026p-19f},
      {0x1.2p-1f, 0x1.a9p-1f, -0x1.a39fbep-19f},
      {0x1.1p-1f, 0x1.d338p-1f, 0x1.20a6dep-21f},
      {0x1.1p-1f, 0x1.d338p-1f, 0x1.20a6dep-21f},
      {0x1p-1f, 0x1p+0f, 0},
  };
  static constexpr float kLog10OfSixteenths[16][3] = {
      {0x1p+0f, 0, 0},
      {0x1.dp-1f, 0x1.5e4p-5f, -0x1.a65206p-19f},
      {0x1.cp-1f, 0x1.dbp-5f, 0x1.1ed766p-17f},
      {0x1.ap-1f, 0x1.716p-4f, -0x1.798e4cp-19f},
      {0x1.9p-1f, 0x1.b72p-4f, 0x1.cd1716p-20f},
      {0x1.8p-1f, 0x1.ffcp-4f, -0x1.ea21c4p-23f},
      {0x1.7p-1f, 0x1.25cp-3f, -0x1.5f7a94p-17f},
      {0x1.6p-1f, 0x1.4d4p-3f, 0x1.fc13aep-18f},
      {0x1.5p-1f, 0x1.76ap-3f, 0x1.172eep-17f},
      {0x1.4p-1f, 0x1.a21p-3f, -0x1.95ec1p-17f},
      {0x1.3p-1f, 0x1.cfbp-3f, -0x1.c6268ep-17f},
      {0x1.3p-1f, 0x1.cfbp-3f, -0x1.c6268ep-17f},
      {0x1.2p-1f, 0x1.ffcp-3f, -0x1.ea21c4p-22f},
      {0x1.1p-1f, 0x1.1948p-2f, 0x1.9def7cp-17f},
      {0x1.1p-1f, 0x1.1948p-2f, 0x1.9def7cp-17f},
      {0x1p-1f, 0x1.344p-2f, 0x1.3509f8p-18f},
  };
  static constexpr float kTanOfEighths[8][2] = {
      {0, 0x1p+0f},
      {0x1.945d54p-2f, 0x1.e81c78p-1f},
      {0x1p+0f, 0x1p+0f},
      {0x1.e81c78p-1f, 0x1.945d54p-2f},
      {0x1p+0f, 0},
      {0x1.e81c78p-1f, -0x1.945d54p-2f},
      {0x1p+0f, -0x1p+0f},
      {0x1.945d54p-2f, -0x1.e81c78p-1f},
  };
  static constexpr float kAtanOfCentres[16][3] = {
      {0, 0, 0},
      {0x1.6p-2f, 0x1.530adap-2f, -0x1.ab8caep-28f},
      {0x1.ap-2f, 0x1.8b24d4p-2f, -0x1.ad7936p-28f},
      {0x1.ep-2f, 0x1.c0db4cp-2f, 0x1.29d93ep-27f},
      {0x1.2p-1f, 0x1.0657eap-1f, -0x1.6499e6p-26f},
      {0x1.6p-1f, 0x1.345f02p-1f, -0x1.98e422p-28f},
      {0x1.ap-1f, 0x1.5d5898p-1f, 0x1.c5a6c6p-27f},
      {0x1.ep-1f, 0x1.819d0cp-1f, -0x1.1d4eb6p-26f},
      {0x1.2p+0f, 0x1.b034f4p-1f, -0x1.e6d8dep-27f},
      {0x1.6p+0f, 0x1.e24dd4p-1f, 0x1.321574p-27f},
      {0x1.ap+0f, 0x1.04e672p+0f, 0x1.de8076p-26f},
      {0x1.ep+0f, 0x1.14b1dep+0f, -0x1.40de64p-25f},
      {0x1.2p+1f, 0x1.270ef6p+0f, -0x1.4b58bcp-25f},
      {0x1.6p+1f, 0x1.38d6a6p+0f, 0x1.9c266ap-25f},
      {0x1.ap+1f, 0x1.45b548p+0f, 0x1.b9a8dp-27f},
      {0x1.cp+2f, 0x1.6dcc58p+0f, -0x1.12a68p-26f},
  };
  static constexpr float kErf[16][10] = {
      {0, 0, 0, 0x1.06eba8p-3f, 0x1.65fd04p-25f, -0x1.812726p-2f, -0x1.e9235p-16f, 0x1.cf9a06p-4f, -0x1.be54b2p-10f, -0x1.8225acp-6f},
      {0x1.6p-2f, 0x1.7e1594p-2f, 0x1.3674f8p-28f, 0x1.00abdp+0f, -0x1.60ec3cp-2f, -0x1.05a232p-2f, 0x1.450902p-3f, 0x1.149b86p-1f, -0x1.47357ep-6f, -0x1.01950ap+8f},
      {0x1.ap-2f, 0x1.bccfecp-2f, 0x1.242adcp-29f, 0x1.e9d5a8p-1f, -0x1.8dfd9ap-2f, -0x1.b5332ap-3f, 0x1.62453ap-3f, -0x1.00a9e8p-2f, -0x1.2f3e3ep-4f, 0x1.3030fep+7f},
      {0x1.ep-2f, 0x1.f86faap-2f, 0x1.2851f4p-27f, 0x1.cfc41ep-1f, -0x1.b2c7dcp-2f, -0x1.5a896p-3f, 0x1.731024p-3f, -0x1.a9898p-5f, -0x1.51da1ep-5f, 0x1.23fcc4p+5f},
      {0x1.2p-1f, 0x1.25b8a8p-1f, 0x1.16dbbp-26f, 0x1.a5074ep-1f, -0x1.d9a838p-2f, -0x1.9c3b96p-4f, 0x1.75bf4ap-3f, -0x1.b964dp-7f, -0x1.7f21a6p-5f, 0x1.6bc91ep-2f},
      {0x1.6p-1f, 0x1.569244p-1f, -0x1.6a62b2p-28f, 0x1.681ff2p-1f, -0x1.ef2beep-2f, -0x1.a3b4bp-7f, 0x1.5328e6p-3f, -0x1.85b14ap-5f, -0x1.282636p-5f, 0x1.9767c6p-1f},
      {0x1.ap-1f, 0x1.7fb9cp-1f, -0x1.449fe2p-27f, 0x1.2a8dcep-1f, -0x1.e5267p-2f, 0x1.fe5adep-5f, 0x1.0fa146p-3f, -0x1.446af8p-4f, -0x1.2c7424p-6f, 0x1.2a5294p+1f},
      {0x1.ep-1f, 0x1.a1551ap-1f, 0x1.6aaebp-29f, 0x1.dfca26p-2f, -0x1.c1cd84p-2f, 0x1.e4e0ap-4f, 0x1.74783ap-4f, -0x1.449a72p-4f, -0x1.9457cap-10f, 0x1.4bf19ap+0f},
      {0x1.2p+0f, 0x1.c6dad2p-1f, 0x1.053d8cp-26f, 0x1.45e99cp-2f, -0x1.6ea6dp-2f, 0x1.4cb332p-3f, 0x1.ca5c78p-6f, -0x1.f54f84p-5f, 0x1.f57fb8p-7f, 0x1.5d612cp-8f},
      {0x1.6p+0f, 0x1.e5768cp-1f, 0x1.da51fep-28f, 0x1.5ce596p-3f, -0x1.dfbbaep-3f, 0x1.43748p-3f, -0x1.f3b5dcp-6f, -0x1.f4481p-6f, 0x1.694f48p-6f, -0x1.e9d87ap-9f},
      {0x1.ap+0f, 0x1.f4f694p-1f, -0x1.2610a2p-27f, 0x1.499d48p-4f, -0x1.0bcfcap-3f, 0x1.d6627p-4f, -0x1.974c36p-5f, -0x1.0e89a8p-9f, 0x1.d81fa2p-7f, -0x1.16c154p-7f},
      {0x1.ep+0f, 0x1.fbe61ep-1f, 0x1.de99eep-26f, 0x1.12ceb4p-5f, -0x1.01a1c8p-4f, 0x1.143cbcp-4f, -0x1.5a323ap-5f, 0x1.78e612p-7f, 0x1.0fdda4p-8f, -0x1.98706p-8f},
      {0x1.2p+1f, 0x1.ff4048p-1f, -0x1.3f9ccap-26f, 0x1.d4143cp-8f, -0x1.074b3p-6f, 0x1.63ef28p-6f, -0x1.38bbe6p-6f, 0x1.5d520ap-7f, -0x1.6ce8a8p-9f, -0x1.7bda0ep-11f},
      {0x1.6p+1f, 0x1.fff2dp-1f, -0x1.3eeb0ap-27f, 0x1.3360cep-11f, -0x1.a6a55ap-10f, 0x1.69cf02p-9f, -0x1.aafff6p-9f, 0x1.694566p-9f, -0x1.b51f18p-10f, 0x1.4d65d6p-11f},
      {0x1.ap+1f, 0x1.ffff7p-1f, -0x1.82606ap-27f, 0x1.e9b5dap-16f, -0x1.8de7d4p-14f, 0x1.9aa618p-13f, -0x1.2c1cc4p-12f, 0x1.48dd46p-12f, -0x1.1eac38p-12f, 0x1.6c0bfp-13f},
      {0x1.ep+1f, 0x1.fffffcp-1f, 0x1.78b8f2p-28f, 0x1.d936a8p-21f, -0x1.bbb5b4p-19f, 0x1.0b709cp-17f, -0x1.cec002p-17f, 0x1.3386cep-16f, -0x1.5a4cb2p-16f, 0x1.1fa5aep-16f},
  };
  static constexpr float kTanh[16][10] = {
      {0, 0, 0, 0x1.fe74aap-37f, -0x1.fed9fcp-28f, -0x1.55552cp-2f, -0x1.3dedd2p-16f, 0x1.119f76p-3f, -0x1.f17b56p-10f, -0x1.8c8bb4p-5f},
      {0x1.cp-3f, 0x1.b8fd04p-3f, 0x1.6a7c92p-31f, 0x1.e842cap-1f, -0x1.a48aaep-3f, -0x1.182f32p-2f, 0x1.04d4bcp-3f, 0x1.94395ep-8f, -0x1.c0cb96p-5f, 0x1.4e36d2p+5f},
      {0x1.4p-2f, 0x1.35f98ap-2f, 0x1.d4ca1cp-31f, 0x1.d11574p-1f, -0x1.19922p-2f, -0x1.c19466p-3f, 0x1.43d762p-3f, 0x1.05c496p-5f, -0x1.2e5164p-4f, 0x1.ca7dep+0f},
      {0x1.cp-2f, 0x1.a5729ep-2f, 0x1.c91006p-27f, 0x1.a945bap-1f, -0x1.5e0f0ap-2f, -0x1.16e7acp-3f, 0x1.5c2854p-3f, -0x1.531fc2p-10f, -0x1.fce47cp-5f, -0x1.3bd764p-1f},
      {0x1.4p-1f, 0x1.1bf47ep-1f, 0x1.5771f2p-26f, 0x1.6284c4p-1f, -0x1.893b5ap-2f, -0x1.244c36p-6f, 0x1.1a691ep-3f, -0x1.bbbf5cp-5f, -0x1.8a1d52p-6f, -0x1.649dbep-9f},
      {0x1.cp-1f, 0x1.68665p-1f, 0x1.718402p-26f, 0x1.02500ap-1f, -0x1.6ba7ccp-2f, 0x1.4f15a4p-4f, 0x1.f209e2p-5f, -0x1.e2823cp-5f, 0x1.a8a55cp-7f, 0x1.a137d2p-7f},
      {0x1.4p+0f, 0x1.b2523cp-1f, -0x1.253484p-27f, 0x1.1f2514p-2f, -0x1.e7291ep-3f, 0x1.bba2dap-4f, -0x1.9c5442p-7f, -0x1.3a103ap-6f, 0x1.edfdep-7f, -0x1.366b22p-8f},
      {0x1.cp+0f, 0x1.e1fbfap-1f, -0x1.03995cp-26f, 0x1.d22ca2p-4f, -0x1.b6d85p-4f, 0x1.01b9e8p-4f, -0x1.816764p-6f, 0x1.e4e806p-9f, 0x1.11029ap-9f, -0x1.042a36p-9f},
      {0x1.4p+1f, 0x1.f92582p-1f, 0x1.829c7p-27f, 0x1.b3afe8p-6f, -0x1.adda56p-6f, 0x1.16de2p-6f, -0x1.07cfbp-7f, 0x1.76fefp-9f, -0x1.6e5d0cp-11f, 0x1.fc491ap-15f},
      {0x1.cp+1f, 0x1.ff112cp-1f, 0x1.8ea41ep-27f, 0x1.dd37dp-9f, -0x1.dc5a1ap-9f, 0x1.3c68cp-9f, -0x1.39ee76p-10f, 0x1.ef07f2p-12f, -0x1.4966bp-13f, 0x1.5e6ef6p-15f},
      {0x1.4p+2f, 0x1.fff41ap-1f, -0x1.32e41ep-26f, 0x1.7ccc3p-13f, -0x1.7d0488p-13f, 0x1.fbdf04p-14f, -0x1.f59b02p-15f, 0x1.91d89p-16f, -0x1.3526cep-17f, 0x1.5b8306p-19f},
      {0x1.cp+2f, 0x1.ffffc8p-1f, 0x1.93a878p-28f, 0x1.be6926p-19f, -0x1.beb694p-19f, 0x1.29c63p-19f, -0x1.262738p-20f, 0x1.d79852p-22f, -0x1.6bee7ep-23f, 0x1.9ab4e6p-25f},
      {0x1.4p+3f, 0x1p+0f, -0x1.1b4866p-28f, 0x1.18b9e6p-27f, -0x1.2ace8p-27f, 0x1.8a6834p-28f, -0x1.1fff7p-29f, 0x1.e82fb6p-31f, -0x1.57f5bp-31f, 0x1.76a862p-33f},
      {0x1.cp+3f, 0x1p+0f, -0x1.853f02p-40f, 0x1.81bbbp-39f, -0x1.9a93a6p-39f, 0x1.0ef7fp-39f, -0x1.8bb986p-41f, 0x1.4f65b6p-42f, -0x1.d89ea8p-43f, 0x1.01668p-44f},
      {0x1.4p+4f, 0x1p+0f, -0x1.397924p-57f, -0x1.a39e14p-54f, -0x1.b12d12p-53f, 0x1.b841bp-54f, 0x1.d81f5ep-55f, -0x1.0e696ep-56f, -0x1.969adep-58f, 0x1.89ecaap-60f},
      {0x1.cp+4f, 0x1p+0f, -0x1.27ec46p-80f, -0x1.8c1fe4p-77f, -0x1.98ec8ep-76f, 0x1.9f9bbp-77f, 0x1.bdb0a6p-78f, -0x1.fe8b7ap-80f, -0x1.7fd73p-81f, 0x1.73debap-83f},
  };
  static constexpr float kLogErfcx[16][10] = {
      {0x1p-2f, -0x1.0b2d4p-2f, -0x1.c8a31cp-31f, -0x1.edf61ap-1f, -0x1.6665b8p-27f, 0x1.2c760ap-2f, -0x1.57ed9ep-4f, 0x1.28b56cp-6f, -0x1.98d6fcp-10f, -0x1.9c4922p-11f},
      {0x1.8p-1f, -0x1.5bd606p-1f, -0x1.1a3e44p-26f, -0x1.73a5b6p-1f, -0x1.125a74p-26f, 0x1.898522p-3f, -0x1.b15c18p-5f, 0x1.a055fep-7f, -0x1.280d72p-9f, 0x1.08df1ap-13f},
      {0x1.4p+0f, -0x1.000a12p+0f, -0x1.3b2a9ap-30f, -0x1.22acb6p-1f, -0x1.9db1f4p-27f, 0x1.0894aep-3f, -0x1.0bc58ep-5f, 0x1.fea94cp-8f, -0x1.a588f6p-10f, 0x1.00b01p-12f},
      {0x1.cp+0f, -0x1.415f82p+0f, 0x1.f35866p-25f, -0x1.d6a43ep-2f, 0x1.0b282p-27f, 0x1.70e294p-4f, -0x1.5081ccp-6f, 0x1.2f1ac8p-8f, -0x1.fad516p-11f, 0x1.6c5ceap-13f},
      {0x1.4p+1f, -0x1.8e8b72p+0f, -0x1.a82758p-28f, -0x1.692526p-2f, -0x1.131e56p-31f, 0x1.cb9f62p-5f, -0x1.63c636p-7f, 0x1.1bd0d4p-9f, -0x1.bf44p-12f, 0x1.46c212p-14f},
      {0x1.cp+1f, -0x1.dcc8b2p+0f, -0x1.2a4daap-25f, -0x1.107c6ap-2f, 0x1.d7b816p-28f, 0x1.105be8p-5f, -0x1.567462p-8f, 0x1.ca0776p-11f, -0x1.388148p-13f, 0x1.9ef7dep-16f},
      {0x1.2p+2f, -0x1.0cc536p+1f, 0x1.9f8ae8p-24f, -0x1.b2ff7p-3f, -0x1.c00774p-28f, 0x1.6280ap-6f, -0x1.724dc6p-9f, 0x1.a2cfe2p-12f, -0x1.eae048p-15f, 0x1.1eb4ap-17f},
      {0x1.6p+2f, -0x1.25815p+1f, -0x1.baa0b6p-24f, -0x1.68f6aap-3f, 0x1.ac0414p-29f, 0x1.ee3f14p-7f, -0x1.b69d4p-10f, 0x1.a9feap-13f, -0x1.b07fe8p-16f, 0x1.bb3804p-19f},
      {0x1.cp+2f, -0x1.439d14p+1f, 0x1.aecd12p-25f, -0x1.1ee25ep-3f, 0x1.6b1394p-31f, 0x1.3b791p-7f, -0x1.c60f8ap-11f, 0x1.690618p-14f, -0x1.32ed9ap-17f, 0x1.068b1ap-20f},
      {0x1.2p+3f, -0x1.634926p+1f, -0x1.1d22a6p-24f, -0x1.c1a88cp-4f, -0x1.2290d6p-29f, 0x1.8648f8p-8f, -0x1.be7328p-12f, 0x1.1c00d8p-15f, -0x1.82325ep-19f, 0x1.0b35a2p-22f},
      {0x1.6p+3f, -0x1.7cb786p+1f, 0x1.73fe2cp-24f, -0x1.715914p-4f, -0x1.cfec02p-31f, 0x1.085142p-8f, -0x1.f46d04p-13f, 0x1.08632cp-16f, -0x1.2a763cp-20f, 0x1.597b42p-24f},
      {0x1.ap+3f, -0x1.91f3c2p+1f, 0x1.79eae6p-24f, -0x1.393d54p-4f, 0x1.faa7f6p-30f, 0x1.7d1162p-9f, -0x1.33491ap-13f, 0x1.152bfcp-17f, -0x1.0b0482p-21f, 0x1.0a28cp-25f},
      {0x1p+4f, -0x1.ac6722p+1f, 0x1.500988p-26f, -0x1.fe04fp-5f, 0x1.42e37ep-31f, 0x1.fa1888p-10f, -0x1.4d7eaap-14f, 0x1.ec9844p-19f, -0x1.89f4c8p-23f, 0x1.41d2dep-27f},
      {0x1.4p+4f, -0x1.c8e03ep+1f, -0x1.8367p-28f, -0x1.989514p-5f, -0x1.76a99cp-30f, 0x1.453f68p-10f, -0x1.5859bep-15f, 0x1.992742p-20f, -0x1.05d244p-24f, 0x1.580926p-29f},
      {0x1.8p+4f, -0x1.e02a1ap+1f, -0x1.ef500ep-24f, -0x1.54be48p-5f, -0x1.919452p-30f, 0x1.c4c1fcp-11f, -0x1.905e0ap-16f, 0x1.8d9bap-21f, -0x1.a8196ap-26f, 0x1.d416c4p-31f},
      {0x1.cp+4f, -0x1.f3ddccp+1f, 0x1.31e1ccp-27f, -0x1.24330ep-5f, -0x1.c15e46p-32f, 0x1.4d183ap-11f, -0x1.f9a388p-17f, 0x1.af369ap-22f, -0x1.8a3c46p-27f, 0x1.745346p-32f},
  };
  static constexpr float kGeluLinear[] = {0x1.98848p+0f, -0x1.6615e4p-19f};
  static constexpr float kGeluCubic[] = {0x1.2444f2p-4f, 0x1.49b16ap-29f};
  static constexpr float kNormalPole = 3, kNormalCentre = 0.5;
  // error 2^-25.5
  static constexpr float kNormalTail[] = {0x1.754a76p-1f, -0x1.b4e9bcp-26f, -0x1.04c73p+0f, 0x1.d71388p-1f, -0x1.832324p-2f, -0x1.56d612p-3f, 0x1.c697b6p-3f, 0x1.0aa3eap-4f, -0x1.efac5cp-4f, -0x1.aaffb4p-5f, 0x1.afec04p-6f};
};

template <>
struct Fit<double> {
  static constexpr double kLn2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  static constexpr double kLog2OfE[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
  static constexpr double kLog10OfE[] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  static constexpr double kLog10Of2[] = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  // error 2^-57.6
  static constexpr double kExp[] = {0x1.000000000000cp-1, 0x1.5555555555515p-3, 0x1.555555554fe4p-5, 0x1.111111112119bp-7, 0x1.6c16c185f760fp-10, 0x1.a01a014dbc99ep-13, 0x1.a01995e460d9dp-16, 0x1.71ded720eda62p-19, 0x1.28b0d4566b2bbp-22, 0x1.adfa45d221166p-26};
  // error 2^-60.5
  static constexpr double kExpm1[] = {0x1.5555555555559p-3, 0x1.555555555554cp-5, 0x1.111111110f64bp-7, 0x1.6c16c16c1b327p-10, 0x1.a01a01b00a52p-13, 0x1.a01a018b482d1p-16, 0x1.71ddf7f822582p-19, 0x1.27e51969ca95fp-22, 0x1.af5f5e1bfc32ap-26, 0x1.1f107d14a1626p-29};
  // error 2^-61.7
  static constexpr double kSinh[] = {0x1.5555555555559p-3, 0x1.111111110f647p-7, 0x1.a01a01b00cbfdp-13, 0x1.71ddf7f0c88d4p-19, 0x1.af5f6c388f97ap-26};
  // error 2^-57.0
  static constexpr double kCosh[] = {0x1.000000000000cp-1, 0x1.555555554fdd8p-5, 0x1.6c16c18616ed7p-10, 0x1.a0199584f4af5p-16, 0x1.28b12fe550e4bp-22};
  // error 2^-59.4
  static constexpr double kAtanh[] = {0x1.5555555555595p-2, 0x1.999999997f1eep-3, 0x1.249249428873ap-3, 0x1.c71c519501a28p-4, 0x1.74665612a08efp-4, 0x1.399f6d90079aep-4, 0x1.2f1c7a888290ap-4};
  // error 2^-57.4
  static constexpr double kSin[] = {-0x1.5555555555544p-3, 0x1.111111110f145p-7, -0x1.a01a019b30302p-13, 0x1.71de34b6fbf28p-19, -0x1.ae5dd0ca8108p-26, 0x1.5d68006b1952bp-33};
  // error 2^-63.4
  static constexpr double kCos[] = {0x1.5555555555547p-5, -0x1.6c16c16c147d4p-10, 0x1.a01a019bc7a92p-16, -0x1.27e4f764f6632p-22, 0x1.1ee97e0b08d08p-29, -0x1.8f76b704e1d9ep-37};
  // error 2^-62.2
  static constexpr double kTan[] = {0x1.555555555555cp-2, 0x1.111111110f134p-3, 0x1.ba1ba1c08ad4ep-5, 0x1.664f43964f4f8p-6, 0x1.22703870db237p-7, 0x1.d5ed1d26ac4cfp-9, 0x1.983bc888aca9p-10};
  // error 2^-59.8
  static constexpr double kAsin[] = {0x1.5555555555576p-3, 0x1.333333332e3cdp-4, 0x1.6db6db71f042dp-5, 0x1.f1c71aa268624p-6, 0x1.6e8bdd59f3cecp-6, 0x1.1c4a0c33dcb7ep-6, 0x1.ca1cec27f0751p-7, 0x1.759b222ddbf0ep-7, 0x1.60c37c53569f8p-7, 0x1.ed16b9d7001d8p-9, 0x1.61736be6b58eap-6, -0x1.54f2adff088c8p-6, 0x1.0a5498ba841ap-5};
  // error 2^-57.4
  static constexpr double kAtan[] = {-0x1.55555555554ddp-2, 0x1.9999999981b92p-3, -0x1.249249176a552p-3, 0x1.c71c6aa2338fp-4, -0x1.745bfd065725fp-4, 0x1.3af93a6c435bdp-4, -0x1.0f8614f59a65bp-4, 0x1.c5a23d646219ep-5, -0x1.1a0225aabbb0fp-5};
  // error 2^-58.2
  static constexpr double kExpOfEighth[] = {0x1p+0, 0x1.0000000000117p-1, 0x1.55555555556p-3, 0x1.55555547c2efap-5, 0x1.11111109f41aep-7, 0x1.6c1ccb37e5d6bp-10, 0x1.a01fbf72dfdd5p-13};
  // error 2^-57.0
  static constexpr double kExpOfSixteenth[] = {0x1.000000000000ap+0, 0x1.0000000000004p-1, 0x1.5555555405dffp-3, 0x1.5555555484b7cp-5, 0x1.11126edb6aef7p-7, 0x1.6c183df545ba7p-10};
  // error 2^-59.9
  static constexpr double kLogNear1[] = {0x1p+0, 0x1.d38e889aedf39p-61, -0x1.fffffffffffffp-2, 0x1.5555555555421p-2, -0x1.000000000130dp-2, 0x1.9999999bad22p-3, -0x1.5555554e6efa7p-3, 0x1.24923eedd12edp-3, -0x1.ffffbb11bdb68p-4, 0x1.c7460812503f5p-4, -0x1.9ae45b22aae0ep-4, 0x1.56f75c377b936p-4};
  // error 2^-60.0
  static constexpr double kLog2Near1[] = {0x1.71547652b82fep+0, 0x1.8c9165abd828fp-56, -0x1.71547652b82fep-1, 0x1.ec709dc3a024p-2, -0x1.71547652b8a08p-2, 0x1.2776c510758bep-2, -0x1.ec709dc6dd8dcp-3, 0x1.a617543a57e9ep-3, -0x1.7154292690ca2p-3, 0x1.48682213aa82fp-3, -0x1.287972e86f266p-3, 0x1.f08d5bf5f5bc9p-4};
  // error 2^-60.0
  static constexpr double kLog10Near1[] = {0x1.bcb7b1526e50ep-2, 0x1.a1e6467961815p-57, -0x1.bcb7b1526e50ep-3, 0x1.287a7636f4253p-3, -0x1.bcb7b1526f063p-4, 0x1.63c62776ee7cbp-4, -0x1.287a7637f98p-4, 0x1.fc3f94acff23bp-5, -0x1.bcb7584e4f683p-5, 0x1.8b710f45144a1p-5, -0x1.64fabe6b19be2p-5, 0x1.2ad4e5ea4aeecp-5};
  // error 2^-36.2
  static constexpr double kShortLog2[] = {0x1.71547652beed6p+1, 0x1.ec709d1197caap-1, 0x1.277780e5bdb93p-1, 0x1.a58d099a09367p-2, 0x1.5cf211d7db057p-2};
  // error 2^-38.6
  static constexpr double kShortLog2Near1[] = {0x1.71547652bb9dbp+0, -0x1.71547654704bbp-1, 0x1.ec709bf76c133p-2, -0x1.715449d267424p-2, 0x1.277f6b5949a4cp-2, -0x1.edb93323ed185p-3, 0x1.91ee4ae05d126p-3};
  // error 2^-28.8
  static constexpr double kShortExp2[] = {0x1.62e430c688ed4p-1, 0x1.ebfbdcf8b4486p-3, 0x1.c6aed61c2af16p-5, 0x1.3b2cc347135d2p-7, 0x1.5f44dc126b0e5p-10, 0x1.4258d7d758223p-13};
  // error 2^-73.9
  static constexpr double kLongAtanh[] = {0x1.5555555555555p-2, 0x1.59e10af856adep-56, 0x1.999999999998ep-3, -0x1.3b901456b82a6p-57, 0x1.2492492493a2bp-3, 0x1.c71c71c4b4dd8p-4, 0x1.745d187c15f09p-4, 0x1.3b1352dc32295p-4, 0x1.1122b5d04af0bp-4, 0x1.dded4686279b1p-5, 0x1.ed146432be3e3p-5};
  static constexpr double kErfFirstPiece = 0.5;
  static constexpr double kExp2OfEighths[8][2] = {
      {0x1p+0, 0},
      {0x1.172b83c7d517bp+0, -0x1.01b15eaa59348p-55},
      {0x1.306fe0a31b715p+0, 0x1.34d754db0abb6p-55},
      {0x1.4bfdad5362a27p+0, 0x1.690cebb7aafbp-56},
      {0x1.6a09e667f3bcdp+0, -0x1.3b3efbf5e2228p-54},
      {0x1.8ace5422aa0dbp+0, 0x1.db72fc1f0eab4p-55},
      {0x1.ae89f995ad3adp+0, 0x1.c1a7792cb3387p-55},
      {0x1.d5818dcfba487p+0, 0x1.4a385a63d07a7p-56},
  };
  static constexpr double kExp2OfSixteenths[16][2] = {
      {0x1p+0, 0},
      {0x1.0b5586cf9890fp+0, 0x1.79aa65d837b6dp-54},
      {0x1.172b83c7d517bp+0, -0x1.01b15eaa59348p-55},
      {0x1.2387a6e756238p+0, 0x1.68efde3a8a894p-54},
      {0x1.306fe0a31b715p+0, 0x1.34d754db0abb6p-55},
      {0x1.3dea64c123422p+0, 0x1.59f48a72a4c6dp-55},
      {0x1.4bfdad5362a27p+0, 0x1.690cebb7aafbp-56},
      {0x1.5ab07dd485429p+0, 0x1.063e1e21c5409p-54},
      {0x1.6a09e667f3bcdp+0, -0x1.3b3efbf5e2228p-54},
      {0x1.7a11473eb0187p+0, -0x1.b32dcb94da51dp-56},
      {0x1.8ace5422aa0dbp+0, 0x1.db72fc1f0eab4p-55},
      {0x1.9c49182a3f09p+0, 0x1.1affc2b91ce27p-56},
      {0x1.ae89f995ad3adp+0, 0x1.c1a7792cb3387p-55},
      {0x1.c199bdd85529cp+0, 0x1.36eae30af0cb3p-56},
      {0x1.d5818dcfba487p+0, 0x1.4a385a63d07a7p-56},
      {0x1.ea4afa2a490dap+0, -0x1.ff7128fd391fp-55},
  };
  static constexpr double kLogOfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.9335e5d598p-4, -0x1.b3ba8f150ae0ap-43},
      {0x1.cp-1, 0x1.1178e8228p-3, -0x1.b8421cc74be04p-43},
      {0x1.ap-1, 0x1.a93ed3c8acp-3, 0x1.9e36f2bea77a6p-43},
      {0x1.9p-1, 0x1.f991c6cb3cp-3, -0x1.90d04cd7cc834p-44},
      {0x1.8p-1, 0x1.269621134ep-2, -0x1.1b61f10522625p-44},
      {0x1.7p-1, 0x1.522ae0738ap-2, 0x1.ebe708164c759p-45},
      {0x1.6p-1, 0x1.7fafa3bd82p-2, -0x1.5c8243204959ap-43},
      {0x1.5p-1, 0x1.af5295248cp-2, 0x1.ba0ceab622eeap-43},
      {0x1.4p-1, 0x1.e148a1a272p-2, 0x1.b36537e3375b2p-44},
      {0x1.3p-1, 0x1.0ae76e2d05p-1, 0x1.3e90d710fcfc5p-43},
      {0x1.3p-1, 0x1.0ae76e2d05p-1, 0x1.3e90d710fcfc5p-43},
      {0x1.2p-1, 0x1.269621134ep-1, -0x1.1b61f10522625p-43},
      {0x1.1p-1, 0x1.43d9ff2f92p-1, 0x1.e267b0b7efae1p-44},
      {0x1.1p-1, 0x1.43d9ff2f92p-1, 0x1.e267b0b7efae1p-44},
      {0x1p-1, 0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43},
  };
  static constexpr double kLog2OfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.22dadc2ab4p-3, -0x1.6d25a5b8a19b2p-44},
      {0x1.cp-1, 0x1.8a8980abfcp-3, -0x1.66cccab240e9p-46},
      {0x1.ap-1, 0x1.32bfee370ep-2, 0x1.cd0cb4492f1bcp-43},
      {0x1.9p-1, 0x1.6cb0f6865cp-2, 0x1.1d406db502403p-43},
      {0x1.8p-1, 0x1.a8ff97181p-2, 0x1.4bc302ffa76fbp-43},
      {0x1.7p-1, 0x1.e7df5fe538p-2, 0x1.5669df6a2b592p-43},
      {0x1.6p-1, 0x1.14c560fe69p-1, -0x1.41dfc7d7c3321p-43},
      {0x1.5p-1, 0x1.37222bb707p-1, 0x1.1ee969a95f529p-43},
      {0x1.4p-1, 0x1.5b2c3da197p-1, 0x1.1d406db502403p-44},
      {0x1.3p-1, 0x1.810fa51bf6p-1, 0x1.7f5dc57266758p-43},
      {0x1.3p-1, 0x1.810fa51bf6p-1, 0x1.7f5dc57266758p-43},
      {0x1.2p-1, 0x1.a8ff971811p-1, -0x1.6879fa00b120ap-43},
      {0x1.1p-1, 0x1.d338120a6ep-1, -0x1.3167ccc538261p-44},
      {0x1.1p-1, 0x1.d338120a6ep-1, -0x1.3167ccc538261p-44},
      {0x1p-1, 0x1p+0, 0},
  };
  static constexpr double kLog10OfSixteenths[16][3] = {
      {0x1p+0, 0, 0},
      {0x1.dp-1, 0x1.5e3966b7fp-5, -0x1.b5ab9118cb412p-43},
      {0x1.cp-1, 0x1.db11ed767p-5, -0x1.502f348f0f913p-43},
      {0x1.ap-1, 0x1.715d0ce368p-4, -0x1.41149840eaa65p-46},
      {0x1.9p-1, 0x1.b721cd1718p-4, -0x1.40eb504cfa313p-43},
      {0x1.8p-1, 0x1.ffbfc2bbc8p-4, -0x1.ff229f20ed3d2p-46},
      {0x1.7p-1, 0x1.25ba8215bp-3, -0x1.007bf2d8bf07ap-44},
      {0x1.6p-1, 0x1.4d43f8275cp-3, -0x1.b7cd59750ce36p-43},
      {0x1.5p-1, 0x1.76a45cbb8p-3, -0x1.901388732d38dp-43},
      {0x1.4p-1, 0x1.a209a84fbcp-3, 0x1.fef311f12b358p-44},
      {0x1.3p-1, 0x1.cfa8e765ccp-3, -0x1.2386ad8b819b8p-45},
      {0x1.3p-1, 0x1.cfa8e765ccp-3, -0x1.2386ad8b819b8p-45},
      {0x1.2p-1, 0x1.ffbfc2bbc8p-3, -0x1.ff229f20ed3d2p-45},
      {0x1.1p-1, 0x1.194b3bdef6p-2, 0x1.73bf1482108b6p-43},
      {0x1.1p-1, 0x1.194b3bdef6p-2, 0x1.73bf1482108b6p-43},
      {0x1p-1, 0x1.34413509f8p-2, -0x1.80433b83b532ap-44},
  };
  static constexpr double kTanOfEighths[8][2] = {
      {0, 0x1p+0},
      {0x1.8d30a2bdfc0e4p-3, 0x1.df736287ab0d4p-2},
      {0x1p+0, 0x1p+0},
      {0x1.df736287ab0d4p-2, 0x1.8d30a2bdfc0e4p-3},
      {0x1p+0, 0},
      {0x1.df736287ab0d4p-2, -0x1.8d30a2bdfc0e4p-3},
      {0x1p+0, -0x1p+0},
      {0x1.8d30a2bdfc0e4p-3, -0x1.df736287ab0d4p-2},
  };
  static constexpr double kAtanOfCentres[16][3] = {
      {0, 0, 0},
      {0x1.6p-2, 0x1.530ad9951cd4ap-2, -0x1.2566480884082p-57},
      {0x1.ap-2, 0x1.8b24d394a1b25p-2, 0x1.b6d0ba3748fa8p-56},
      {0x1.ep-2, 0x1.c0db4c94ec9fp-2, -0x1.cc1ce70934c34p-56},
      {0x1.2p-1, 0x1.0657e94db30dp-1, -0x1.d5b495f6349e6p-56},
      {0x1.6p-1, 0x1.345f01cce37bbp-1, 0x1.1021137c71102p-55},
      {0x1.ap-1, 0x1.5d58987169b18p-1, 0x1.0028e4bc5e7cap-57},
      {0x1.ep-1, 0x1.819d0b7158a4dp-1, -0x1.bf76229d3b917p-56},
      {0x1.2p+0, 0x1.b034f38649c88p-1, -0x1.be88d6936f833p-55},
      {0x1.6p+0, 0x1.e24dd44c855d1p-1, 0x1.f7ac612ab33d8p-55},
      {0x1.ap+0, 0x1.04e67277a01d7p+0, 0x1.7115496c13eb6p-57},
      {0x1.ep+0, 0x1.14b1dd5f90ce1p+0, -0x1.212d570a63fa2p-56},
      {0x1.2p+1, 0x1.270ef55a53a25p+0, -0x1.a66b1af5f84fbp-54},
      {0x1.6p+1, 0x1.38d6a6ce13353p+0, -0x1.12c77e8a80f5cp-55},
      {0x1.ap+1, 0x1.45b54837351ap+0, 0x1.9e4a72eedacc4p-56},
      {0x1.cp+2, 0x1.6dcc57bb565fdp+0, -0x1.29c86447928e7p-54},
  };
  static constexpr double kErf[16][17] = {
      {0, 0, 0, 0x1.06eba8214db69p-3, -0x1.bde1911140cc7p-48, -0x1.812746b034a16p-2, -0x1.1085c1312323ap-35, 0x1.ce2f21d3f97b3p-4, -0x1.7ceb8ddb8b616p-27, -0x1.b82c7044027aep-6, -0x1.7bf72cccbd37p-21, 0x1.56934d5463776p-8, -0x1.73bd0a314526bp-17, -0x1.b2372defa047dp-11, -0x1.7cbcfd63893cfp-15, 0x1.6c02aee12ce1ep-13, -0x1.49d620e24654p-15},
      {0x1.6p-1, 0x1.569243d2b3a9bp-1, 0x1.8eef7012e8df5p-56, 0x1.681ff24b4ab04p-1, -0x1.ef2bed2786b25p-2, -0x1.a4254557db987p-7, 0x1.532415c266a95p-3, -0x1.558b4c4e7dc6ep-5, -0x1.1b7ad5a0dec39p-5, 0x1.1201a946c908ep-6, 0x1.2993ddf611fc4p-8, -0x1.01960073e27f1p-8, -0x1.cc7071353bf25p-13, -0x1.1f4ab8c066dbcp-9, -0x1.14025d381aa4dp-7, 0x1.b29624f178edbp-3, 0x1.390e193478484p-1},
      {0x1.ap-1, 0x1.7fb9bfaed8078p-1, 0x1.66cf14bcad032p-56, 0x1.2a8dcede3673bp-1, -0x1.e5267029187bfp-2, 0x1.fe0796bb998a3p-5, 0x1.0fa23021aba83p-3, -0x1.fa21ebb41468dp-5, -0x1.31546d154c5cfp-6, 0x1.37e4c1fdb6bb8p-6, 0x1.091068bff17bp-13, -0x1.e1f33a75f633ep-9, 0x1.58d3eeb7c0b6cp-11, -0x1.14a491050d8c3p-7, -0x1.d54eb05477598p-7, 0x1.537370760d626p-1, 0x1.0bf0dfc5920fdp+0},
      {0x1.ep-1, 0x1.a1551a16aaeafp-1, 0x1.a558a46df5f67p-57, 0x1.dfca26f5bbf88p-2, -0x1.c1cd84866038fp-2, 0x1.e4c9975d9f79cp-4, 0x1.747e31bf4658ap-4, -0x1.1d1f00096b986p-4, -0x1.47654063f09eap-9, 0x1.1a81270bb0245p-6, -0x1.cb8df63ee7be2p-9, -0x1.53b7972190bffp-9, 0x1.2dbe45d457186p-10, -0x1.6a40beb2399c7p-8, -0x1.cbbcb3d4bd64dp-8, 0x1.b4af6001de5a7p-2, 0x1.01801f2ca78dp-1},
      {0x1.2p+0, 0x1.c6dad2829ec62p-1, -0x1.ab76d4cba3d05p-57, 0x1.45e99bcbb7915p-2, -0x1.6ea6cf452e838p-2, 0x1.4cb3cf0aa0f2ap-3, 0x1.ca5083167a3b3p-6, -0x1.f65d15f33d599p-5, 0x1.fd1c6c111ed91p-7, 0x1.3acc7c7d9b61ep-7, -0x1.8b43c28ee094cp-8, -0x1.79e316a5a25a2p-12, 0x1.2e4f6b2cb50bep-10, -0x1.605849e9d3726p-13, -0x1.23d23efb1f8b5p-13, -0x1.e71213bacf42ep-14, -0x1.3ac1ca6662ca1p-15},
      {0x1.6p+0, 0x1.e5768c3b4a3fcp-1, 0x1.8b62674f8989p-57, 0x1.5ce595c455b0ap-3, -0x1.dfbbadedf5d2ep-3, 0x1.4374d82e04ceep-3, -0x1.f3b8d52d3530ep-6, -0x1.f572c4c934671p-6, 0x1.6b16f52c0929p-6, -0x1.73ffa4afb66dap-10, -0x1.1740466762bc1p-8, 0x1.9da1f118f1d9cp-10, 0x1.534a60df47a34p-12, -0x1.622d6edd46adap-12, 0x1.efa9a9e0c21a5p-16, 0x1.1de38d4cd6e7p-16, -0x1.cd79112135453p-16},
      {0x1.ap+0, 0x1.f4f693b67bd77p-1, -0x1.3a1ee1406c356p-56, 0x1.499d478bca735p-4, -0x1.0bcfca21947dbp-3, 0x1.d6631e1a28efap-4, -0x1.974c03686747ep-5, -0x1.17d430be7de14p-9, 0x1.d857f2c561f16p-7, -0x1.954ab088c022fp-8, -0x1.2e43f5c823b66p-11, 0x1.71ccd59904ca3p-10, -0x1.7540beb4673dcp-12, -0x1.0699c9df2b65p-13, 0x1.6dbb3de178871p-14, -0x1.a0be7ade6b3e9p-17, 0x1.88bfb6b7d3698p-19},
      {0x1.ep+0, 0x1.fbe61eef4cf6ap-1, 0x1.15ded88667618p-55, 0x1.12ceb37ff9bc3p-5, -0x1.01a1c847fa207p-4, 0x1.143d1c6f4f18fp-4, -0x1.5a316520b8337p-5, 0x1.779b1e5639cdfp-7, 0x1.0d099c7c2ebp-8, -0x1.42fcb97c860c8p-8, 0x1.76ff552c7d781p-10, 0x1.7bd3732a8322dp-12, -0x1.991873f0059d6p-12, 0x1.3a6d6a1f762f1p-14, 0x1.2990d1e9badb2p-15, -0x1.6d785ec74992fp-15, 0x1.7a836a1bf607ap-17},
      {0x1.2p+1, 0x1.ff404760319b4p-1, 0x1.f142071432025p-56, 0x1.d4143a9dfe962p-8, -0x1.074b60f8df349p-6, 0x1.63ef61e8245eap-6, -0x1.38a9832789056p-6, 0x1.5d3b17bbb983ep-7, -0x1.7cae0d45dca37p-9, -0x1.5f8312f7f0f15p-11, 0x1.0602e352f3554p-10, -0x1.8353081cd9d41p-12, -0x1.80c2dbd2b9e23p-17, 0x1.1145a842227dep-14, -0x1.7c94db90a8c5cp-16, -0x1.9a5984f1c1d37p-20, 0x1.c5d38a4267863p-19},
      {0x1.6p+1, 0x1.fff2cfb0453d9p-1, 0x1.9a913686042a3p-55, 0x1.3360ccd23db3ap-11, -0x1.a6a519a114d6bp-10, 0x1.69cf466ccdf7p-9, -0x1.ab0c273ac2a14p-9, 0x1.693596066410cp-9, -0x1.b2755bfd30e0cp-10, 0x1.52b6264008764p-11, -0x1.755773742188dp-14, -0x1.2abb3ddfac0bbp-14, 0x1.cd596f0c81a28p-15, -0x1.09d04a86a4fc5p-16, -0x1.203bbc7f4a1b6p-20, 0x1.68a6caccca74fp-19, -0x1.dcf80dc1e7bb4p-21},
      {0x1.ap+1, 0x1.ffff6f9f67e55p-1, 0x1.e1e4483ba034bp-55, 0x1.e9b5e8d00cebap-16, -0x1.8de3cd290a7d5p-14, 0x1.9aa489e3c9971p-13, -0x1.2c7d5ef053693p-12, 0x1.490a4d2378fe1p-12, -0x1.145464ea6ddefp-12, 0x1.647f71dccc6d3p-13, -0x1.56747982d43c6p-14, 0x1.b2c36d68282f3p-16, -0x1.38947065b5f2ep-19, -0x1.80a321d6b61bap-19, 0x1.ff60821d8a97bp-20, -0x1.1deca2faa4022p-21, -0x1.c6da63a09d4a8p-29},
      {0x1.ep+1, 0x1.fffffc2f171e3p-1, 0x1.85edd0395f475p-55, 0x1.d9371e2ff7a72p-21, -0x1.bba3ac4cf844cp-19, 0x1.0b6a7b0f1f752p-17, -0x1.d06f586094d98p-17, 0x1.3436bc9e61109p-16, -0x1.4357b5542e7e6p-16, 0x1.110de505dae8ep-16, -0x1.7566bf0edb2adp-17, 0x1.99f5849597eafp-18, -0x1.5d68f1c96ad45p-19, 0x1.a06d7bc7caf9dp-21, -0x1.835e8c6d3b642p-24, -0x1.046c3480d9c02p-24, 0x1.7161baaafdfa5p-25},
      {0x1.2p+2, 0x1.fffffffe4fa3p-1, 0x1.d166bcb681c7bp-57, 0x1.f1e352a413c02p-30, -0x1.180fde3eb8532p-27, 0x1.99b86280f567dp-26, -0x1.b598cb868ce13p-25, 0x1.6b1bd8d221b0dp-24, -0x1.e650df1301a5cp-24, 0x1.0d6601b7b3d45p-23, -0x1.f5f35cfc722dep-24, 0x1.8d4d03cec9fdfp-24, -0x1.0c382b14d3d2cp-24, 0x1.33a990519a1a9p-25, -0x1.2cf97216a373cp-26, 0x1.0024ecdbbffb8p-27, -0x1.2f89b70e79354p-29},
      {0x1.6p+2, 0x1.fffffffffffbep-1, -0x1.182b326b228dcp-55, 0x1.7258a0fde2f73p-44, -0x1.fd399b0b8ea43p-42, 0x1.cb10903d11806p-40, -0x1.310096d63bdadp-38, 0x1.3e569bcb3bffap-37, -0x1.0f7310f25b509p-36, 0x1.842ec2b5503eep-36, -0x1.dbef57b9fa32ap-36, 0x1.fef2094cd08e6p-36, -0x1.daf27aba083d8p-36, 0x1.6e967cd51a8dep-36, -0x1.11c84228ef918p-36, 0x1.ebe5c3ad82772p-37, -0x1.12f41766d1bf7p-37},
      {0x1.ap+2, 0x1p+0, -0x1.6ae172414cebap-65, 0x1.2a458cff03391p-61, -0x1.e4ab199b9c22p-59, 0x1.0352fb480e00dp-56, -0x1.9b6585b8e8e61p-55, 0x1.0236aaef2fa1bp-53, -0x1.09ba8587e86a2p-52, 0x1.c9b15c7d5c3bep-52, -0x1.59353202168afp-51, 0x1.dee9cd4c11cep-51, -0x1.12873ab38e9a3p-50, 0x1.b8b92ff3f4f52p-51, -0x1.b72137d86eef7p-51, 0x1.69913b1baebacp-50, -0x1.08abbf74f5a79p-50},
      {0x1.ep+2, 0x1p+0, -0x1.12fc6cdafd10dp-85, 0x1.04482fb6db8cap-81, -0x1.e7bacbd4188ecp-79, 0x1.2cfa3672de761p-76, -0x1.15ab8ea750e17p-74, 0x1.9b738a9cddf55p-73, -0x1.ec332cc7577ecp-72, 0x1.d912f8cbbb83cp-71, -0x1.ac191ccd75b5dp-70, 0x1.96b3d978bf87cp-69, -0x1.0c14746225c8p-68, 0x1.1a3d5d6ee9225p-69, -0x1.8e5d78573ff6cp-69, 0x1.67f949b58d0e2p-67, -0x1.3ca62d955d2b1p-67},
  };
  static constexpr double kTanh[16][19] = {
      {0, 0, 0, -0x1.a764cf1db9428p-82, 0x1.1bd00b0f3f6a6p-70, -0x1.5555555555555p-2, -0x1.2fdde5d719d35p-48, 0x1.111111111488cp-3, -0x1.68d8eba0b3a8p-36, -0x1.ba1ba15d8cd5ap-5, -0x1.0012ebf27e54dp-26, 0x1.6650405a8a8a7p-6, -0x1.561f0e40222e3p-19, -0x1.21c503bad5045p-7, -0x1.daff4e434e77dp-14, 0x1.0823ff4562d84p-8, -0x1.1fe92e95394ap-10, 0x1.51463ae2bd5b6p-14, -0x1.5cbaae7533858p-11},
      {0x1.cp-3, 0x1.b8fd0416a7c92p-3, 0x1.5e247987d2556p-57, 0x1.e842ca3f08532p-1, -0x1.a48aaeb53bc21p-3, -0x1.183afc292ba11p-2, 0x1.04dcd0476c2e5p-3, 0x1.5c19efdfc1023p-4, -0x1.0b8df97c6ae13p-4, -0x1.6e37bbe903d05p-6, 0x1.eaa7f5410b8a1p-6, -0x1.4d2fad5a2d40ep-6, -0x1.c47a9989a73cbp-3, 0x1.d8aac1f4b6d5bp+4, 0x1.005653a8163d9p+8, -0x1.2630ae1f3a11dp+14, -0x1.3f330d5436385p+17, 0x1.28be5b0069b37p+22, 0x1.420bfd28d6b6dp+25},
      {0x1.4p-2, 0x1.35f98a0ea650ep-2, -0x1.c5ef2f6ab7d74p-59, 0x1.d11574af58f1bp-1, -0x1.19921f4329916p-2, -0x1.c1a4b039c9bf9p-3, 0x1.43d3449a80e57p-3, 0x1.74c98dc34c31fp-5, -0x1.2955cf414d6fap-4, 0x1.ff82912b59c0bp-19, 0x1.cf82394dc4d09p-6, -0x1.bc7608135418cp-8, -0x1.1a06a53351a26p-7, -0x1.f3cc429af34f5p-6, -0x1.cb28de7d46d0ep-3, 0x1.69a1d1589ebbep+2, 0x1.1f8d627857a22p+5, -0x1.6cfc293128c06p+8, -0x1.20fa34789da68p+11},
      {0x1.cp-2, 0x1.a5729ee488037p-2, 0x1.c43fa1fdd445bp-57, 0x1.a945b9c24e4f9p-1, -0x1.5e0f09bef8011p-2, -0x1.16e1e6d8d0be6p-3, 0x1.5c26f3699b895p-3, -0x1.90d6a8eff00edp-8, -0x1.f9d05c32a7b45p-5, 0x1.7362834bd8552p-6, 0x1.0222849cfaa86p-6, -0x1.c8936982c76d7p-7, -0x1.2e2a72a9f5427p-9, 0x1.2eaa892c1d32bp-4, 0x1.1786a61475db7p-2, -0x1.5c1b03172d8fep+3, -0x1.5d77ef159e786p+5, 0x1.5f06a5f5484b9p+9, 0x1.605d7d83dedb3p+11},
      {0x1.4p-1, 0x1.1bf47eabb8f95p-1, 0x1.2221cd286d06p-55, 0x1.6284c3374f815p-1, -0x1.893b59c35c882p-2, -0x1.2426c751e48a4p-6, 0x1.1a686f6ab24c7p-3, -0x1.c3c021789a3e2p-5, -0x1.87d27ccf62c75p-6, 0x1.e7f83800e9084p-6, -0x1.31fe7a4a17c09p-8, -0x1.129a086401d94p-7, 0x1.5b2b251102187p-8, 0x1.5f8391d90068ap-11, -0x1.0539087c9918p-9, -0x1.8f7b3c9f356aap-10, -0x1.37dda8e15dfc9p-8, 0x1.24309689fb78cp-5, 0x1.582647fa88439p-4},
      {0x1.cp-1, 0x1.686650b8c2015p-1, 0x1.9fa72eaddbf64p-57, 0x1.02500a09f8d6ep-1, -0x1.6ba7cb7576538p-2, 0x1.4f152b2bad124p-4, 0x1.f203c316ce591p-5, -0x1.e2196b7326869p-5, 0x1.b2ca62580f6ecp-7, 0x1.69543e7c4b297p-7, -0x1.4a60475a78822p-7, 0x1.0c85b4b65535dp-9, 0x1.07e0ad5444db7p-9, -0x1.e1044e5160cbep-10, 0x1.016f57b9f5ecdp-13, 0x1.3f79c0fc9f91fp-8, 0x1.d1bf608505dfbp-8, -0x1.29d6ebedca367p-4, -0x1.e5e8839795811p-4},
      {0x1.4p+0, 0x1.b2523bb6b2deep-1, 0x1.3b6dd4e6b805ap-56, 0x1.1f25131e3a8cp-2, -0x1.e7291743d7556p-3, 0x1.bba40cbef72bep-4, -0x1.9c7a02788430bp-7, -0x1.3a7a011ff8c2ep-6, 0x1.f1cf6c7ed736dp-7, -0x1.326bd49141915p-8, -0x1.ca3f1d51de5ep-11, 0x1.be93921923e2ap-10, -0x1.b852e1bb426dap-11, 0x1.9bc98ea38c43p-14, 0x1.3534ce6d7e12dp-13, -0x1.e40be8102dfa1p-14, 0x1.2a6b062df173ep-15, 0x1.9068723feeb68p-18, -0x1.e0932821d0b63p-17},
      {0x1.cp+0, 0x1.e1fbf97e33527p-1, -0x1.f8e008ea19093p-56, 0x1.d22ca1c24a139p-4, -0x1.b6d85a01efb8p-4, 0x1.01ba038be6a3dp-4, -0x1.8157e26e0d50fp-6, 0x1.e4709c7e8430fp-9, 0x1.0379811e34afp-9, -0x1.fc15b0a9d9a19p-10, 0x1.c77dee1a6feacp-11, -0x1.a0c68a446be4ep-13, -0x1.078c84a443582p-15, 0x1.d4304bbd380eep-15, -0x1.f125a0effda78p-16, 0x1.224cd9081ff32p-17, -0x1.6fb19b8d2a1b4p-23, -0x1.8e1bf9c874cbcp-20, 0x1.3451a50d77fe2p-20},
      {0x1.4p+1, 0x1.f9258260a71c2p-1, -0x1.c47c0e1b448e9p-56, 0x1.b3afe1fba5c76p-6, -0x1.addae58c7141dp-6, 0x1.16df44871efc9p-6, -0x1.07b55c1c7d0c4p-7, 0x1.7682afa610f57p-9, -0x1.793826f7b8905p-11, 0x1.4cffcfa6f8f69p-14, 0x1.4055bd17628ffp-15, -0x1.0462602547604p-15, 0x1.c12ea7715fc2cp-17, -0x1.13c414a7fa06ap-18, 0x1.b90268ea25168p-21, -0x1.4b81a5a9f36f4p-29, -0x1.931ebf9745e7dp-24, 0x1.ffd27b5338eadp-25, -0x1.6758b7d4b74cap-26},
      {0x1.cp+1, 0x1.ff112c63a9077p-1, 0x1.dd386dfa2fce9p-56, 0x1.dd37d19b22b21p-9, -0x1.dc59376c7aa19p-9, 0x1.3c6869dfc886fp-9, -0x1.3a18d58431913p-10, 0x1.ef2ee77717e7p-12, -0x1.405695e36208fp-13, 0x1.57e48e5b68b32p-15, -0x1.2bf0cb4a974fap-17, 0x1.7b6a21b33103bp-20, -0x1.fa600ea39a513p-25, -0x1.22b8e06ad2defp-24, 0x1.34df7075e477p-25, -0x1.abfe2bb1c3d2cp-27, 0x1.df04b391fa0d4p-29, -0x1.c645f62799964p-31, 0x1.3f85c1f2e2f86p-33},
      {0x1.4p+2, 0x1.fff419668df11p-1, 0x1.a800b7186cb57p-56, 0x1.7ccec13a9ef98p-13, -0x1.7cc5e74676b1ep-13, 0x1.fb9aef915d787p-14, -0x1.fb6bbc89dc64cp-15, 0x1.95a4482f19cbbp-16, -0x1.0e08de34b0752p-17, 0x1.33b66d7d33512p-19, -0x1.31eab120fe6f5p-21, 0x1.0cbcc8df3f27ap-23, -0x1.a3c8e38a2119p-26, 0x1.22666bb997787p-28, -0x1.5bbdc3178e56fp-31, 0x1.51c3d998af16ap-34, -0x1.58c7944c8ca0dp-38, -0x1.fab70c27829a6p-40, 0x1.97876275d4915p-41},
      {0x1.cp+2, 0x1.ffffc832750f2p-1, -0x1.29717fa82502dp-56, 0x1.be6c3f33250aep-19, -0x1.be6c0e8b4cd31p-19, 0x1.299d1e27c6e14p-19, -0x1.299c9c684900bp-20, 0x1.dc2c27da3b49ep-22, -0x1.3d709ba658163p-23, 0x1.6ac4e578bd797p-25, -0x1.6abb02acfdd68p-27, 0x1.425bb23107224p-29, -0x1.01c6dc69e2f0bp-31, 0x1.76a553f30be7ap-34, -0x1.f2ab308d4f8a2p-37, 0x1.313ac137d9275p-39, -0x1.5a9b207df4c1cp-42, 0x1.826b8aa887519p-45, -0x1.7420c35e0c02p-48},
      {0x1.4p+3, 0x1.ffffffdc96f35p-1, 0x1.54a515b0b44b4p-55, 0x1.1b4865394cccap-27, -0x1.1b4865314aedfp-27, 0x1.79b5ddccd4f5ep-28, -0x1.79b5dc84f6f4ap-29, 0x1.2e2afd9d5a3c8p-30, -0x1.92e40881db131p-32, 0x1.cc74b8fbe5bap-34, -0x1.cc73e29bf0f09p-36, 0x1.992a4a62c9215p-38, -0x1.475bba48b7011p-40, 0x1.de0fb59fc7959p-43, -0x1.3e7546b232dc8p-45, 0x1.77873db7863b4p-48, -0x1.af983ba802e07p-51, 0x1.313ee8320b99p-53, -0x1.2c646cad494bap-56},
      {0x1.cp+3, 0x1.fffffffffcf58p-1, 0x1.fc5257d898dd9p-57, 0x1.853f01bda250dp-39, -0x1.853f01cd8bf93p-39, 0x1.037f57bc84bb9p-39, -0x1.037f572305611p-40, 0x1.9f32034589923p-42, -0x1.14cc0b67da36p-43, 0x1.3c5891534df59p-45, -0x1.3c580390767b3p-47, 0x1.191ba4e1d3b87p-49, -0x1.c1cf2527226e2p-52, 0x1.487177e5a4531p-54, -0x1.b59572c9e60cap-57, 0x1.01ff8a33e9e9p-59, -0x1.2884dcfa073a4p-62, 0x1.a37b9b68a2824p-65, -0x1.9cdd9678bd8f1p-68},
      {0x1.4p+4, 0x1p+0, -0x1.39792499b1a24p-57, 0x1.3953ab87f709bp-56, -0x1.396bd5b321d9cp-56, 0x1.a2d51594d2c1bp-57, -0x1.a26026a94ff4ap-58, 0x1.4b60d3e5980d5p-59, -0x1.bb992507c725ap-61, 0x1.07fb5473d983bp-62, -0x1.0498972f72b97p-64, 0x1.891854de8405fp-67, -0x1.48b981dbf8405p-69, 0x1.7409acd12f78ep-71, -0x1.ceb1bf8f5dcfap-74, -0x1.02daa365c86bap-83, -0x1.339c6f6f25f07p-82, 0x1.5c8a59dc18269p-81, -0x1.48453a448e17dp-84},
      {0x1.cp+4, 0x1p+0, -0x1.27ec458c65e3cp-80, 0x1.27c8e58fd6656p-79, -0x1.27dfb5636b1bbp-79, 0x1.8b6225c3e1ec4p-80, -0x1.8af3c2cc2eb86p-81, 0x1.38d354f1562dfp-82, -0x1.a2c33ff77576cp-84, 0x1.f2679852915cfp-86, -0x1.ec032af63b521p-88, 0x1.731646b2abf88p-90, -0x1.36520b4d1db2dp-92, 0x1.5f356c8329c33p-94, -0x1.b4ca28540bcep-97, -0x1.e8b932ab5de62p-107, -0x1.2263955a62ffp-105, 0x1.4906e080a7a62p-104, -0x1.35e4464b4a4f1p-107},
  };
  static constexpr double kLogErfcx[16][17] = {
      {0x1p-2, -0x1.0b2d400e78b1bp-2, 0x1.cfba68a80269cp-56, -0x1.edf61abf9d68ap-1, 0x1.bb945e1d4f014p-55, 0x1.2c760ad179a28p-2, -0x1.57ec05e7bf679p-4, 0x1.28b239965f017p-6, -0x1.a5902f276a21bp-10, -0x1.94405aeaaa8b5p-11, 0x1.d09506c16e40fp-12, -0x1.a259430fc1596p-14, -0x1.f8dbb5b3afed7p-18, 0x1.f5534a3f6ee8dp-17, -0x1.799c1e5523631p-18, 0x1.30db6f9ea7972p-21, 0x1.e6333a4b7cd38p-22},
      {0x1.8p-1, -0x1.5bd6068d2d87dp-1, 0x1.a717e3d1fe252p-55, -0x1.73a5b6a2025c2p-1, -0x1.57a316ec4e029p-55, 0x1.8985217b76f2ap-3, -0x1.b15b51a631d78p-5, 0x1.a056826548fe8p-7, -0x1.29978eaec153dp-9, 0x1.0fd3ffb962059p-13, 0x1.bc240d5434a71p-14, -0x1.c774cc110477ep-15, 0x1.e0aa847363c45p-17, -0x1.7acfc08a98cc4p-20, -0x1.7ee248c1fb60fp-21, 0x1.f2eb20f952355p-22, -0x1.2b2c2e45a1692p-23},
      {0x1.4p+0, -0x1.000a1204ee1fap+0, -0x1.c9e591352cfdp-54, -0x1.22acb665404e1p-1, -0x1.8500b27ad30cfp-55, 0x1.0894ae42bec62p-3, -0x1.0bc5a029786dcp-5, 0x1.fea76c4b1fb5fp-8, -0x1.a540a74eca8f2p-10, 0x1.02c592f0ceda3p-12, -0x1.50f17140f986dp-17, -0x1.6b6c7f12cbe83p-17, 0x1.5ab84b2d70e03p-18, -0x1.842065dc1f78ap-20, 0x1.0d63649eac577p-22, 0x1.ed05f6b7ef5bp-35, -0x1.48a74afbf66c1p-26},
      {0x1.cp+0, -0x1.415f810653b36p+0, 0x1.c17a1dcf6f6b4p-55, -0x1.d6a43d6f83cefp-2, 0x1.4dcb882eceadbp-56, 0x1.70e29479468a1p-4, -0x1.508223ef294b1p-6, 0x1.2f19753d2bfaep-8, -0x1.f9772157fbce2p-11, 0x1.6e005b578b541p-13, -0x1.8e50cd6b3054cp-16, 0x1.bc45a4892f046p-21, 0x1.de45abf5a02b3p-21, -0x1.af98f754daf7bp-22, 0x1.e5f7d7809b6eap-24, -0x1.8971d8bd9aa6ep-26, 0x1.74fa3515b6a96p-29},
      {0x1.4p+1, -0x1.8e8b721a46e45p+0, 0x1.faed9d60cd93ep-56, -0x1.6925248da93c5p-2, -0x1.4acbb6d90fa4dp-56, 0x1.cb9f5e73a9d67p-5, -0x1.63cc1da7a056fp-7, 0x1.1bd558ec2caacp-9, -0x1.b961395dae007p-12, 0x1.431732beff943p-14, -0x1.ac03d324acbf3p-17, 0x1.dadae520b1fbep-20, -0x1.4ef046677275ap-23, -0x1.af7ea8e1d698ap-27, 0x1.775d634fee366p-27, -0x1.f6830efecd9bcp-29, 0x1.da526527ce54ep-31},
      {0x1.cp+1, -0x1.dcc8b29512d7ep+0, 0x1.1ad1c8bcc718cp-56, -0x1.107c691607bd1p-2, 0x1.fe457e6d93ccfp-56, 0x1.105be5d25e672p-5, -0x1.5677ff29ce229p-8, 0x1.ca1053db0e9p-11, -0x1.34e7e4082894cp-13, 0x1.9922ad4f955f1p-16, -0x1.0506153e19ae2p-18, 0x1.3a6627759943bp-21, -0x1.5a92cec46d335p-24, 0x1.479ad363ec745p-27, -0x1.aa65ab794430fp-31, -0x1.22fefe2346e28p-35, 0x1.1ed8677a69509p-35},
      {0x1.2p+2, -0x1.0cc5353037a69p+1, 0x1.4318c32a256c4p-53, -0x1.b2ff7097dcafdp-3, 0x1.78fdfb2447647p-58, 0x1.62809e52c31dbp-6, -0x1.725005efb6909p-9, 0x1.a2d6348f10b64p-12, -0x1.e665701cfcc87p-15, 0x1.1aeea02cb42bcp-17, -0x1.44e2733dc3759p-20, 0x1.6bf8c9810e007p-23, -0x1.8926fad58fc8ap-26, 0x1.932184511a394p-29, -0x1.7e71df51605d5p-32, 0x1.3ddf7f924c16ap-35, -0x1.7f924a29ee5bdp-39},
      {0x1.6p+2, -0x1.258150dd4f74ap+1, -0x1.a24a5ed79ad6cp-55, -0x1.68f6a97c2df47p-3, 0x1.2331830cbd3ap-58, 0x1.ee3f12f8c7dd5p-7, -0x1.b69ecbda72c3ep-10, 0x1.aa0284570a668p-13, -0x1.ad6b09b002c84p-16, 0x1.b68d86905768ap-19, -0x1.bfa9c0355c1f5p-22, 0x1.c48eda00537cep-25, -0x1.c1b384b94dfbbp-28, 0x1.b3f27ecce0962p-31, -0x1.989fe7be788aep-34, 0x1.708c363b913b5p-37, -0x1.3336010cc083bp-40},
      {0x1.cp+2, -0x1.439d13941b92dp+1, -0x1.0892f4716094dp-54, -0x1.1ee25c5c32a34p-3, 0x1.c03dbd4dfb1fdp-57, 0x1.3b790924a350dp-7, -0x1.c61be58914f43p-11, 0x1.69165fc1d4395p-14, -0x1.2ccb047c32319p-17, 0x1.005202123568cp-20, -0x1.b91ea3ec02091p-24, 0x1.7c313cba3c48dp-27, -0x1.4653e19a79cbp-30, 0x1.1582472280c17p-33, -0x1.d227c5c34bd9cp-37, 0x1.8e9b02d7aa10ep-40, -0x1.41b624cfb3a5dp-43},
      {0x1.2p+3, -0x1.6349268e88eb1p+1, 0x1.8cb32553d4ebdp-53, -0x1.c1a88bebfad52p-4, 0x1.3f16c358c9ae4p-60, 0x1.8648f65e0c148p-8, -0x1.be784d3068553p-12, 0x1.1c0567b42a06cp-15, -0x1.7d1419551127ap-19, 0x1.0746db6c09676p-22, -0x1.71e2415734dcbp-26, 0x1.0626971df239cp-29, -0x1.74fb68aeb189ap-33, 0x1.094210d690bf2p-36, -0x1.784ac0ddbbc95p-40, 0x1.10bb72d7a00cdp-43, -0x1.7e60ae80eca6ep-47},
      {0x1.6p+3, -0x1.7cb78545fefe7p+1, -0x1.2bfce0a7f08a2p-56, -0x1.7159140d266b3p-4, -0x1.5423d5d6ca578p-58, 0x1.0851418f288f6p-8, -0x1.f46fcf9b0274dp-13, 0x1.086572ff26891p-16, -0x1.27adfb1a85ffdp-20, 0x1.55c10a61037b9p-24, -0x1.931b1a9b501dp-28, 0x1.e187ad7610f78p-32, -0x1.21d1d52c1dc7cp-35, 0x1.5e4636b7fd3e4p-39, -0x1.a810162f10485p-43, 0x1.05bde7b3b97f1p-46, -0x1.3c98e055371dcp-50},
      {0x1.ap+3, -0x1.91f3c1430a018p+1, 0x1.49a6982d38051p-54, -0x1.393d537290e35p-4, 0x1.5f9a29961abc6p-59, 0x1.7d116115888a1p-9, -0x1.334a05578b6bfp-13, 0x1.152f2d95f067ap-17, -0x1.092f58ae80a6p-21, 0x1.06c6cc810101fp-25, -0x1.0a4def8d1406ep-29, 0x1.11ec209ef6424p-33, -0x1.1c9271fb0fdcfp-37, 0x1.2989fe2c8c8dep-41, -0x1.3866d55bbcf91p-45, 0x1.4e4ee17805742p-49, -0x1.5f802c5a8006ap-53},
      {0x1p+4, -0x1.ac6721d5e1f5fp+1, -0x1.b8da847e64e5p-53, -0x1.fe04edd64ef57p-5, -0x1.ab5d42a88041ep-59, 0x1.fa188184fde9fp-10, -0x1.4d860602e4d1ep-14, 0x1.eca924be935d5p-19, -0x1.82a5f82a58eebp-23, 0x1.3ae42bde1d873p-27, -0x1.06c64e8173b9fp-31, 0x1.bdfec24975c9ap-36, -0x1.7f029aebe573dp-40, 0x1.4b7f4879471acp-44, -0x1.20d86691278f2p-48, 0x1.08010c6b2f182p-52, -0x1.d0eea1d7f4104p-57},
      {0x1.4p+4, -0x1.c8e03e0c162e6p+1, -0x1.8b34767d9e85dp-54, -0x1.989514551047fp-5, 0x1.9d566a88d889bp-59, 0x1.453f678763f4p-10, -0x1.585cec9c686d8p-15, 0x1.992b4638760eep-20, -0x1.02a7a127b5e1cp-24, 0x1.53ce1283fef9ep-29, -0x1.ca0a8a301e208p-34, 0x1.3a5d3ededb83cp-38, -0x1.b54667d198e0cp-43, 0x1.330f3e4b0e9ep-47, -0x1.b29e3197d9077p-52, 0x1.3e5972fcc32cap-56, -0x1.c83580cbbee3ep-61},
      {0x1.8p+4, -0x1.e02a1af7a6d45p+1, 0x1.45e57dfa6fe4bp-53, -0x1.54be48abc4d87p-5, -0x1.c06f4c9cacbdfp-59, 0x1.c4c1faeab6bdap-11, -0x1.905fd8cb3cfa8p-16, 0x1.8d9ffd8fca96ep-21, -0x1.a47fae2776be7p-26, 0x1.ce6c4fb934543p-31, -0x1.051464e26a882p-35, 0x1.2c6e4f4063864p-40, -0x1.5e986bad6837ep-45, 0x1.9d772c6fa0061p-50, -0x1.ebc0716c09d4ap-55, 0x1.2c7fe74f820e7p-59, -0x1.69f40a89fd261p-64},
      {0x1.cp+4, -0x1.f3ddcbece188dp+1, 0x1.0575699196f14p-54, -0x1.24330e2e34decp-5, -0x1.3a8f616f35ca2p-60, 0x1.4d183a05d8e07p-11, -0x1.f9a4c533a6023p-17, 0x1.af373868e020dp-22, -0x1.87c38518823f1p-27, 0x1.7248696229606p-32, -0x1.6786293303c94p-37, 0x1.63e63af16e8d1p-42, -0x1.6572fcb0f54a3p-47, 0x1.6afbb4d063301p-52, -0x1.73e8e4965188dp-57, 0x1.86dfa7640eac2p-62, -0x1.94c1860933c91p-67},
  };
  static constexpr double kGeluLinear[] = {0x1.9884533d4364p+0, 0x1.08d0fcb3c500cp-48};
  static constexpr double kGeluCubic[] = {0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c7p-61};
  static constexpr double kNormalPole = 3, kNormalCentre = 0.5;
  // error 2^-55.4
  static constexpr double kNormalTail[] = {0x1.754a751a56f4ap-1, -0x1.85d3d8c4adcd4p-55, -0x1.04c7295a48f37p+0, 0x1.d71387c654cc6p-1, -0x1.832dbf6990badp-2, -0x1.56d8e3d7fb071p-3, 0x1.c8f52c308d9f4p-3, 0x1.0d608c9256565p-4, -0x1.12285e96b5dcfp-3, -0x1.0d09eae2592f6p-4, 0x1.43c9cdde94844p-4, 0x1.4a90645899645p-4, -0x1.bc6e505c6466fp-6, -0x1.5b1a05baecba1p-4, -0x1.d89ca2c6b7898p-6, 0x1.e8790dca53addp-5, 0x1.30023f036e611p-4, 0x1.2d530a91c81c4p-11, -0x1.45ab2dc0b927cp-4, -0x1.25b81479c3962p-4, 0x1.e2aefce141828p-6, 0x1.97f294c4b0fe4p-4, 0x1.2168c47242f2cp-5, -0x1.c3fb8a38d2b87p-5, -0x1.4c54eb2dcb28cp-5};
};

}  // namespace myops

"""Audio input: decoding, resampling, silence trimming and voice activity detection."""

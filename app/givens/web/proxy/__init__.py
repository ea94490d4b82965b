"""The routes that apps call in place of their provider's, and the relaying behind them."""

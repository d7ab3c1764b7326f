"""What several scripts need in order to declare their steps. None of it imports PyTorch."""

"""What a team would write with scikit-learn instead of using svmq."""

# Save this as .aider.model.settings.yml in your repository or your home folder.
- name: aider/extra_params
  extra_params:
    extra_headers:
      X-Givens-Profile: aider

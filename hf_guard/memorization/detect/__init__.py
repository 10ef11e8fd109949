"""From a text to the spans in it that may be private. Whether they are is for the policy to say."""
